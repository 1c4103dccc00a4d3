"""The kinds of aerodynamics, and what damage does to each."""
