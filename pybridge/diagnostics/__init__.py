"""Checks of what an estimate assumes."""
