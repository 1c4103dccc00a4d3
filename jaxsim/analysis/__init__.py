"""Equilibria and what surrounds them."""
