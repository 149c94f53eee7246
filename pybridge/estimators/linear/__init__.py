"""Estimators that assume a linear model and need only sums over rows."""
