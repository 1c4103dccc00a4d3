"""Vectors, rotations and tables, on separate scalars so that a batch vectorises."""
