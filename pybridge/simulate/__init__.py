"""Seeded random graphs, models and data whose true effects are known."""

from pybridge.simulate.linear_models import ERROR_TYPES, LinearModel, linear_model, random_dag
from pybridge.simulate.random_networks import (
    MEDIATOR_GRAPH,
    MEDIATOR_MODELS,
    auto_logistic,
    mediator_study,
    random_network,
)

__all__ = [
    "ERROR_TYPES",
    "MEDIATOR_GRAPH",
    "MEDIATOR_MODELS",
    "LinearModel",
    "auto_logistic",
    "linear_model",
    "mediator_study",
    "random_dag",
    "random_network",
]
