"""Estimates, intervals, predictions and tests for a vector under linear constraints."""
