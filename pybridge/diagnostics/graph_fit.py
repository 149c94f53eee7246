"""The table of tests of the independences that a graph implies."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pybridge.data.covariance import Covariance
from pybridge.data.sample import RowOptions, Sample
from pybridge.diagnostics.independence import RowTests, Tests, covariance_tests, holm
from pybridge.errors import DataError
from pybridge.graph.names import quoted
from pybridge.identification.implications import Implication
from pybridge.io.opening import open_source
from pybridge.models.panels import LinearData
from pybridge.progress import steps
from pybridge.remedies import Code

Tested = list[tuple[Implication, Tests]]


def run_tests(data: Any, claims: list[Implication], options: RowOptions) -> tuple[Tested, dict[str, Any]]:
    """Test each claim. Also return what is to be said of the rows."""
    if not claims:
        return [], {}
    names = sorted(set[str]().union(*((claim.node, *claim.others, *claim.given) for claim in claims)))
    if isinstance(data, Covariance):
        if data.n is None:
            remedy = Code("Covariance(frame, n=...)", "covariance(matrix, n = ...)")
            raise DataError("Tests need the number of rows. Pass ", remedy, ".")
        linear, place = LinearData(data, [names], options), {name: i for i, name in enumerate(names)}
        tested = [
            (claim, covariance_tests(linear.panels[0].correlation, place, data.n, claim))
            for claim in steps(claims, "set of tests")
        ]
        return tested, {"n": data.n, "variables": {}, "dropped_rows": 0}
    sample = Sample(open_source(data), names, options)
    rows = RowTests(sample)
    return [(claim, tests) for claim in steps(claims, "set of tests") for tests in rows.run(claim)], {
        "n": sample.n,
        **sample.diagnostics(),
    }


def misfit_table(tested: Tested, alpha: float) -> pd.DataFrame:
    """One row for each pair, the smallest p-value first."""
    counts = [len(tests.others) for _, tests in tested]
    numbers = np.concatenate([np.zeros((4, 0)), *(np.array(tests[1:]) for _, tests in tested)], axis=1)
    order = np.lexsort((-numbers[1], numbers[3]))
    correlation, statistic, df, p_value = numbers[:, order]
    claim_of, adjusted = np.repeat(np.arange(len(tested)), counts)[order], holm(p_value)
    return pd.DataFrame(
        {
            "x": pd.Index([other for _, tests in tested for other in tests.others], dtype=str).take(order),
            "y": pd.Index([claim.node for claim, _ in tested], dtype=str).take(claim_of),
            "given": pd.Index([", ".join(map(quoted, claim.given)) for claim, _ in tested], dtype=str).take(claim_of),
            "partial_correlation": correlation,
            "statistic": statistic,
            "df": df.astype(int),
            "p_value": p_value,
            "p_adjusted": adjusted,
            "rejected": adjusted <= alpha,
        }
    )
