"""Seeded random graphs, models and data whose true effects are known."""

from pybridge.simulate.linear import ERROR_TYPES, LinearModel, linear_model, random_dag

__all__ = ["ERROR_TYPES", "LinearModel", "linear_model", "random_dag"]
