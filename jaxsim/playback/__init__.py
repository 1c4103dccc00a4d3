"""Replays: a flight as a page with a 3-D view, or as a Tacview file."""
