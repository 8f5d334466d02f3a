"""Independent groups in a simple order, a tree or an umbrella, by integration on a grid."""
