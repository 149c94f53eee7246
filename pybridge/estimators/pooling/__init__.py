"""One result from the same analysis of several imputed tables."""
