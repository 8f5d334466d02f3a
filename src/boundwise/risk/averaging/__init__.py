"""Integrals and averages over repeated data, from which the exact risks are built."""
