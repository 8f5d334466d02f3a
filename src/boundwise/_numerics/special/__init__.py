"""Special functions, as kernels."""
