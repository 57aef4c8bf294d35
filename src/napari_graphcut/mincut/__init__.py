"""Minimum cuts of graphs. Nothing here knows of seeds or structures."""
