"""Finding faults in a log."""
