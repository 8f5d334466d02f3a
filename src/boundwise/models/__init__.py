"""The public models, and their fits."""
