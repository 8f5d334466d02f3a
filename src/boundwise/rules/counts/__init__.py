"""Estimates, intervals, tests and limits for Poisson and binomial counts."""
