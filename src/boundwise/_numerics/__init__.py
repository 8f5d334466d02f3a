"""Special functions, quadrature, roots and the kernel runner. No statistics."""
