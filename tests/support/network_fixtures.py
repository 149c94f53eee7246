"""Fixtures for the tests of auto-g."""

import pytest


@pytest.fixture
def no_selection(monkeypatch):
    """Keep out the terms that a score test lets in by chance, since the oracles do not know their columns."""
    monkeypatch.setattr("pybridge.estimators.network.modelling.candidates", lambda *_: [])
