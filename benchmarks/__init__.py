"""Whole public calls, timed beside their rivals in one run."""
