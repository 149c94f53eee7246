"""Flexible regressions and classifiers, whose prediction for a row never rests on that row."""
