"""The sets that a quantity is known to lie in."""
