"""Stepping through time: events, pilots, batches, channels and sensors."""
