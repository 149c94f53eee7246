"""The table of methods. Each is a function from a task to a draft, and all end in `finish`."""

from __future__ import annotations

from functools import cache
from pkgutil import resolve_name
from typing import cast

import pandas as pd

from pybridge.estimators.finish import finish
from pybridge.results.estimates import Estimate

METHODS = {
    "doubly_robust": "robust.back_door:doubly_robust",
    "flexible_paths": "robust.flexible_paths:flexible_paths",
    "front_door": "robust.front_door:front_door",
    "sequential": "robust.sequential:sequential",
    "natural_effects": "robust.mediated:natural_effects",
    "path_slopes": "parametric:path_slopes",
    "closed_form": "parametric:closed_form",
    "cell_frequencies": "parametric:cell_frequencies",
    "factor_models": "parametric:factor_models",
    "g_regression": "linear.slope_estimates:g_regression",
    "adjust": "linear.slope_estimates:adjust",
    "joint_ida": "linear.ida:joint_ida",
    "possible_effects": "linear.possible_effects:possible_effects",
    "total_effects": "linear.total_effects:total_effects",
    "instrumental": "confounded.two_stage:instrumental",
    "auto_g": "network.estimator:auto_g",
    "target": "network.targeting:target",
}
"""Where each stands in this package. It is imported when it is first used, since some need numba or scipy."""
_load = cache(resolve_name)


def run(method: str, task: object) -> Estimate:
    """Return the `Estimate` of a method."""
    return cast(Estimate, _finished(method, task))


def tabulate(method: str, task: object) -> pd.DataFrame:
    """Return the result of a method that gives a table."""
    return cast(pd.DataFrame, _finished(method, task))


def _finished(method: str, task: object) -> object:
    return finish(_load(f"pybridge.estimators.{METHODS[method]}")(task))
