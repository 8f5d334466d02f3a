"""Estimates, intervals and densities of a problem, with the integrals that calibrate them."""
