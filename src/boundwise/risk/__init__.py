"""Exact and simulated risk, coverage and guarantees."""
