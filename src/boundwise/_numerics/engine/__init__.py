"""Compile kernels for SIMD registers, and run them over rows on all cores."""
