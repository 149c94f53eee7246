"""The bridge from Python to R."""
