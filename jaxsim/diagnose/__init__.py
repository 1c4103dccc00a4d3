"""Finding damage in a log, from how the aircraft's response changes."""
