"""Kernels for a normal or Student law cut to a set."""
