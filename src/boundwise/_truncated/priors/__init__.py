"""Posteriors and predictions under any prior, on a line or in a ball."""
