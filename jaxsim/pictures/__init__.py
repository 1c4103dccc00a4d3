"""Figures. Those that draw are imported on first use, since matplotlib is slow to import."""
