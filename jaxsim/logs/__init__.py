"""Flight logs as channels in our names and units."""
