"""What the estimators that regress in several stages are given."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from pybridge.estimators.task import RobustTask
from pybridge.identification.draws import Group
from pybridge.identification.natural_effects import Routes
from pybridge.identification.sequences import Visit


@dataclass(frozen=True, kw_only=True)
class DrawnTask(RobustTask):
    """`gaps` counts the missing values of each column that has any, where they are allowed for."""

    groups: tuple[Group, ...]
    gaps: Mapping[str, int]


@dataclass(frozen=True, kw_only=True)
class MediationTask(DrawnTask):
    mediators: tuple[str, ...]
    routes: Routes
    parametric: bool


@dataclass(frozen=True, kw_only=True)
class SequenceTask(RobustTask):
    """`by_paths` is the more precise G-regression, to be used if its straight lines fit."""

    visits: tuple[Visit, ...]
    gaps: Mapping[str, int]
    by_paths: RobustTask | None = None
