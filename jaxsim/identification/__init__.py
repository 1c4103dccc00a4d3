"""Estimating damage and parameters from flight logs."""
