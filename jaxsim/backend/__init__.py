"""The tuning for XLA: fusion, tiles, flags and caches. Nothing here changes a value."""
