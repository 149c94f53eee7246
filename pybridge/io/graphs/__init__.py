"""Graphs saved as files."""
