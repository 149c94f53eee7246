"""Doubly robust estimation: nested regressions, corrected by weights."""
