"""Correlated estimates under any linear constraints, by simulation."""
