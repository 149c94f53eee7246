"""One conditional model, logistic or normal, fitted by pseudo-likelihood or by coding (Besag 1974)."""

from __future__ import annotations

import numpy as np

from pybridge.arrays import Array, Mask
from pybridge.errors import DataError, listing
from pybridge.estimators.network.neighbourhoods import Network
from pybridge.estimators.network.regressors import Regressors
from pybridge.estimators.network.unit_graph import Input
from pybridge.models.basis import Span, combine, span
from pybridge.models.families import BINOMIAL, NORMAL
from pybridge.models.glm import fit_glm
from pybridge.remedies import Option, say

_NOISE = 3e-6  # a combination of columns below this share of their size is zero


class Fit:
    """A fitted model, whose parameters `theta` are the coefficients of the columns `x` and, if normal, log σ.

    The first `fixed_count` columns are orthogonal combinations of the fixed columns, and `basis` turns
    coefficients on `x` into coefficients on the regressors. The fit used the units in `rows`, and
    can predict for the units in `covered`. `informative` marks the rows not predicted perfectly, and
    `penalised` those that would be without a penalty.
    """

    def __init__(self, regressors: Regressors, network: Network, method: str) -> None:
        """Fit on all complete units, or for "coding" on a large independent set of them."""
        self.regressors, self.model, self.binary = regressors, regressors.model, regressors.response.binary
        self.rows = network.independent_set(regressors.complete) if method == "coding" else regressors.complete
        self.basis, beyond = _basis(regressors, self.rows, network, method)
        self.x, self.y = combine(regressors.x, self.basis), regressors.response.columns[:, 0]
        self.width, self.covered = self.x.shape[1], regressors.settled & ~beyond
        self.fixed_count, own = self.width - len(self.model.varying), Input(self.model.of, True)
        self.coupled = self.fixed_count + self.model.varying.index(own) if own in self.model.varying else None
        """Where in `theta` the coefficient of the neighbours' values of the response stands, if it has one."""
        self.theta, self.informative, self.penalised = solve(self, self.x, self.y, network)
        self.linear_predictor = self.x @ self.theta[: self.width]


def expit(log_odds: Array) -> Array:
    """1 / (1 + exp(−x)), in place where possible: several times faster than scipy's on float32."""
    values = np.negative(log_odds)
    with np.errstate(over="ignore", under="ignore"):
        np.exp(values, out=values)
        values += 1
        return np.divide(1, values, out=values)


def span_among(x: Array, rows: Mask) -> Span:
    """The span of the columns `x` among `rows`, each judged by its size over all units."""
    size = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
    return span(x if rows.all() else x[rows], noise=_NOISE, scale=np.where(size < 1e-9, 1, size))


def _basis(regressors: Regressors, rows: Mask, network: Network, method: str) -> tuple[Array, Mask]:
    """The combinations of the regressors that `rows` determine, and the units that lie beyond them."""
    count, name = regressors.fixed_count, regressors.model.of.name
    fixed, varying = regressors.x[:, :count], regressors.model.varying
    to_fixed, vanishing = span_among(fixed, rows)
    width = to_fixed.shape[1] + len(varying)
    if rows.sum() <= width + 1:
        raise DataError(
            f"Only {rows.sum():,} units can be used to fit {name!r}, which is too few for its {len(regressors.labels)} "
            "coefficients. Use fewer covariates",
            say(", or ", Option("method", "pseudolikelihood"), ".") if method == "coding" else ".",
        )
    # A category that no fitted unit has gets no coefficient. Its units stay as near the average as they can.
    unseen = fixed @ vanishing
    beyond = (np.abs(unseen) > 1e-4).any(axis=1)
    if regressors.has_reach and not network.by_mean and np.ptp(network.degree[rows]) == 0 and beyond.mean() > 0.05:
        raise DataError(
            f"All units fitted for {name!r} have {network.degree[rows][0]:.0f} ties, so nothing can be said of the "
            "units with another degree. Use ",
            Option("method", "pseudolikelihood"),
            " or ",
            Option("neighbors", "mean"),
            ", or fill in missing values.",
        )
    if beyond.any():
        departure = (fixed[beyond] - fixed[rows].mean(axis=0)) @ to_fixed
        to_fixed = to_fixed - vanishing @ np.linalg.lstsq(unseen[beyond], departure, rcond=1e-6)[0]
    basis = np.zeros((len(regressors.labels), width))
    basis[:count, : to_fixed.shape[1]], basis[count:, to_fixed.shape[1] :] = to_fixed, np.eye(len(varying))
    return basis, beyond


def solve(fit: Fit, x: Array, y: Array, network: Network) -> tuple[Array, Mask, Mask]:
    """Return `theta`, `informative` and `penalised` for these data. Raises `DataError` if they give no answer."""
    regressors, rows, name = fit.regressors, fit.rows, fit.model.of.name
    whiten, vanishing = span_among(x, rows)
    if aliased := _varying_labels(regressors, vanishing):
        raise DataError(
            f"In the model of {name!r}, {listing(aliased)} cannot be told apart from the other terms among the "
            f"{rows.sum():,} units fitted: it is constant or collinear. Check that the network has ties and "
            "that the treatment varies between neighbours, or remove that edge from the graph."
        )
    white, response, separated = combine(x if rows.all() else x[rows], whiten), y[rows], np.zeros_like(rows)
    fitted = fit_glm(white, response, BINOMIAL if fit.binary else NORMAL)
    coefficients, separated[rows] = fitted.coefficients[:, 0], fitted.separated
    if fit.binary:
        endless = _varying_labels(regressors, span_among(x, rows & ~separated)[1]) if separated.any() else []
        if not endless:
            return whiten @ coefficients, rows & ~separated, np.zeros_like(rows)
        if on_treatment := [label for label in endless if label in regressors.treatment_labels]:
            fixed = x[:, : fit.fixed_count]
            alone = fit_glm(fixed[rows] @ span_among(fixed, rows).whiten, response, BINOMIAL).separated.sum()
            if alone > 0.9 * separated.sum():
                raise DataError(
                    f"Separation in the logistic model of {name!r}: the covariates alone "
                    f"({listing(regressors.labels[1 : regressors.fixed_count])}) predict {alone:,} of "
                    f"{rows.sum():,} units perfectly. Leave out the one that {name!r} is derived from."
                )
            raise DataError(
                f"Separation in the logistic model of {name!r}: {separated.sum():,} of {rows.sum():,} units "
                f"are predicted perfectly, so the coefficient of {listing(on_treatment)} has no finite value and no "
                "effect can be estimated. Use fewer covariates, or more units."
            )
        return whiten @ fit_glm(white, response, BINOMIAL, firth=True).coefficients[:, 0], rows, separated

    residual = response - white @ coefficients
    spread = np.sqrt(residual @ residual / (len(response) - white.shape[1]))
    theta = np.append(whiten @ coefficients, np.log(np.maximum(spread, 1e-12)))
    if fit.coupled is not None and (feedback := network.feedback(coupling := theta[fit.coupled])) >= 1:
        raise DataError(
            f"The normal block of {name!r} is not positive definite: its neighbours' coefficient is "
            f"{coupling:.4g}, and on this network it must not reach {coupling / feedback:.4g}. No joint "
            "distribution has these conditionals. Add what neighbours share as covariates",
            "." if network.by_mean else say(", or use ", Option("neighbors", "mean"), "."),
        )
    return theta, rows, separated


def _varying_labels(regressors: Regressors, vanishing: Array) -> list[str]:
    """The varying inputs that take part in combinations which vanish."""
    count = len(regressors.model.varying)
    share = np.abs(vanishing / np.linalg.norm(vanishing, axis=0))[len(vanishing) - count :]
    return [label for label, part in zip(regressors.labels[regressors.fixed_count :], share) if (part > 1e-5).any()]
