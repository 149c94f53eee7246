"""One conditional model, fitted by pseudo-likelihood or by coding (Besag 1974)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybridge.arrays import Array, Mask
from pybridge.errors import DataError, listing
from pybridge.estimators.network.regressors import Regressors
from pybridge.estimators.network.responses import BINARY, Response
from pybridge.identification.program import Copy
from pybridge.models.basis import Span
from pybridge.models.families import BINOMIAL
from pybridge.models.glm import fit_glm
from pybridge.remedies import Option, say

_NOISE = 3e-6  # a combination of columns below this share of their size is zero
_BLOCK_ROWS = 4_096
_MAX_STEPS = 100


class Observed(NamedTuple):
    """What a model is fitted to: the values `y` of the units in `rows`."""

    response: Response
    y: Array
    rows: Mask
    treatment: Copy
    coding: bool = False


def weighted_products(x: Array, weights: NDArray[Any]) -> Array:
    """Xᵀ diag(weights) X, in blocks that stay in the cache."""
    total = np.zeros((x.shape[1], x.shape[1]))
    for start in range(0, len(x), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        total += (x[rows].T * weights[rows]) @ x[rows]
    return total


def span_of(products: Array, size: Array) -> Span:
    """Split the combinations of columns, given their mean `products`, into those that vanish and the rest."""
    squares, directions = np.linalg.eigh(products / np.outer(size, size))
    kept, directions = squares > _NOISE**2 * max(squares[-1], 1), directions / size[:, None]
    return Span(directions[:, kept] / np.sqrt(squares[kept]), directions[:, ~kept])


class Fit:
    """A fitted model. `theta` holds the coefficients of the regressors' columns and, in a linear family, log σ.

    The coefficients lie in the span of `basis`, and predict for the units not `beyond` the fitted ones.
    `informative` marks the rows not predicted perfectly, and `penalised` those that would be without Firth's penalty.
    `absorbed` is each row's leverage in a fit of many levels that came first.
    """

    def __init__(
        self, regressors: Regressors, observed: Observed, start: Fit | None = None, absorbed: Array | float = 0.0
    ) -> None:
        self.regressors, self.observed, self.absorbed = regressors, observed, absorbed
        self.response, self.y, self.rows = observed.response, observed.y, observed.rows
        self.width, x = len(regressors.terms), regressors.x
        self.penalty = np.array([term.prior**-2 * (not self.response.linear) for term in regressors.terms])
        self.excess: Array | None = None
        """With an instrument for the neighbours' values of the response, how far it is from them."""
        size = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
        self.size, self.products = np.where(size < 1e-9, 1, size), weighted_products(x, self.rows)
        self.basis, self.beyond = self._basis()
        known = {} if start is None else dict(zip(start.regressors.labels, start.theta))
        self._settle(np.array([known.get(label, 0.0) for label in regressors.labels]) if known else None)

    def instrument(self, excess: Array, prior: float = np.inf) -> None:
        """Fit again, with the neighbours' values of the response plus `excess` as their instrument, if that settles.

        `prior` is the standard deviation of a normal penalty on their coefficient.
        """
        plain, self.excess = self.theta[: self.width], excess
        self.penalty[self.regressors.coupled] = self.dispersion / prior**2
        try:
            self._settle(plain)
        except DataError:
            self.excess, self.penalty[self.regressors.coupled] = None, 0
            self._settle(plain)

    def _settle(self, start: Array | None) -> None:
        self.theta, self.informative, self.penalised = self.solve(self.regressors.x, self.y, self.rows, start)
        self.predictor = self.regressors.x @ self.theta[: self.width]
        self.mean = self.response.mean(self.predictor)
        self.slope = self.response.variance(self.mean) * self.informative
        self.residual = (self.y - self.mean) * self.informative
        self.dispersion = 1.0
        if self.response.linear:
            self.dispersion = float(np.exp(2 * self.theta[-1]))
        elif self.response.name != BINARY.name:
            self.dispersion = float(self.residual @ self.residual / self.slope.sum())

    def span(self, rows: Mask, penalised: bool = True) -> Span:
        """The combinations of the columns that these rows, and the penalty, determine."""
        same = np.array_equal(rows, self.rows)
        products = self.products if same else weighted_products(self.regressors.x, rows)
        return span_of((products + np.diag(self.penalty * penalised)) / max(rows.sum(), 1), self.size)

    def information(self, x: Array, slope: Array) -> Array:
        """Minus the derivative of the estimating equations."""
        found: Array = weighted_products(x, slope) + np.diag(self.penalty)
        if self.excess is not None:
            found[self.regressors.coupled] += (self.excess * slope) @ x
        return found

    def solve(self, x: Array, y: Array, weights: Array | Mask, start: Array | None) -> tuple[Array, Mask, Mask]:
        """Return `theta`, `informative` and `penalised` for these data. Raises `DataError` if they give no answer."""
        rows, (coefficients, step) = weights > 0, self._newton(x, y, weights, start)
        separated = np.zeros_like(rows)
        if self.response.linear:
            left = weights.sum() - self.basis.shape[1] - np.sum(self.absorbed)
            spread = np.sqrt((y - x @ coefficients) ** 2 @ weights / max(left, 1))
            return np.append(coefficients, np.log(np.maximum(spread, 1e-12))), rows, separated
        # At a finite maximum the last step is tiny; under separation it still moves a linear predictor by about 1.
        if np.abs(step * self.size).sum() > 1e-3:
            separated = rows & (np.abs(x @ step) > 0.1)
        if not separated.any():
            return coefficients, rows, separated
        products = weighted_products(x, rows & ~separated) + np.diag(self.penalty)
        endless = self._varying(span_of(products / rows.sum(), self.size).vanishing)
        if not endless:
            return coefficients, rows & ~separated, np.zeros_like(rows)
        self._require_finite(endless, separated)
        firth = fit_glm(x[rows] @ self.basis, y[rows], BINOMIAL, weights[rows].astype(float), firth=True)
        return self.basis @ firth.coefficients[:, 0], rows, separated

    def _newton(self, x: Array, y: Array, weights: Array | Mask, start: Array | None) -> tuple[Array, Array]:
        """Return the coefficients and the last step."""
        response, basis, total = self.response, self.basis, float(weights.sum())
        if start is None:
            start = np.zeros(self.width)
            start[0] = 0 if response.linear or y.max() <= 1 else np.log(y @ weights / total)
        # The nearest coefficients in the span of the basis, as judged on the fitted rows.
        coefficients = basis @ (basis.T @ (self.products + np.diag(self.penalty)) @ start) / self.rows.sum()
        predictor, reached = x @ coefficients, None

        def objective(coefficients: Array, predictor: Array) -> float:
            return float((y * predictor - response.cumulant(predictor)) @ weights - self.penalty @ coefficients**2 / 2)

        for _ in range(_MAX_STEPS):
            mean = response.mean(predictor)
            residual = (y - mean) * weights
            score = residual @ x - self.penalty * coefficients
            if self.excess is not None:
                score[self.regressors.coupled] += residual @ self.excess
            reduced = basis.T @ self.information(x, response.variance(mean) * weights) @ basis
            step = basis @ np.linalg.solve(reduced + 1e-14 * total * np.eye(len(reduced)), basis.T @ score)
            if response.linear or abs(step @ score) < 1e-11 * total:
                return coefficients + step, step
            move = x @ step
            if (longest := np.abs(move).max()) > 1 and self.excess is None:  # a shorter step cannot overshoot
                reached = objective(coefficients, predictor)
                for _ in range(60):
                    if objective(coefficients + step, predictor + move) >= reached - 1e-14 * abs(reached):
                        break
                    step, move = step / 2, move / 2
            elif longest > 2:
                step, move = step * 2 / longest, move * 2 / longest
            coefficients, predictor = coefficients + step, predictor + move
        raise DataError(
            f"The model of {self.regressors.of.name!r} did not converge. Check for extreme values or rare levels."
        )

    def _basis(self) -> tuple[Array, Mask]:
        """The combinations of the columns that the rows determine, and the units that lie beyond them."""
        regressors, rows, name = self.regressors, self.rows, self.regressors.of.name
        basis, vanishing = self.span(rows)
        if rows.sum() <= min(self.width, basis.shape[1] + len(self._varying(vanishing))) + 1:
            raise too_few(name, int(rows.sum()), self.width, self.observed.coding)
        if aliased := [regressors.terms[i].label for i in self._varying(vanishing)]:
            raise DataError(
                f"In the model of {name!r}, {listing(aliased)} cannot be told apart from the other terms among the "
                f"{rows.sum():,} units fitted: it is constant or collinear. Check that the network has ties and "
                "that the treatment varies between neighbours, or leave that term out with ",
                Option("models"),
                " or ",
                Option("graph"),
                ".",
            )
        # A category that no fitted unit has gets no coefficient. Its units stay as near the average as they can.
        unseen = regressors.x @ vanishing
        beyond = np.abs(unseen).max(axis=1, initial=0) > 1e-4
        if beyond.any():
            fixed = regressors.x[:, : regressors.fixed_count]
            departure = (fixed[beyond] - fixed[rows].mean(axis=0)) @ basis[: regressors.fixed_count]
            basis = basis - vanishing @ np.linalg.lstsq(unseen[beyond], departure, rcond=1e-6)[0]
        return basis, beyond

    def _varying(self, vanishing: Array) -> list[int]:
        """The varying terms that take part in combinations which vanish."""
        share = np.abs(vanishing * self.size[:, None]).max(axis=1, initial=0)
        return [i for i in range(self.regressors.fixed_count, self.width) if share[i] > 1e-4]

    def _require_finite(self, endless: Sequence[int], separated: Mask) -> None:
        """Refuse separation, unless it is by a mediator or the neighbours' values in a logistic model."""
        regressors, rows, name = self.regressors, self.rows, self.regressors.of.name
        logistic = self.response.name == BINARY.name
        terms = [regressors.terms[i] for i in endless]
        firth = [term for term in terms if logistic and {x.copy for x in term.exposures} - {self.observed.treatment}]
        if not (labels := [term.label for term in terms if term not in firth]):
            return
        count = regressors.fixed_count
        fixed = regressors.x[rows, :count] @ span_of(self.products[:count, :count] / rows.sum(), self.size[:count])[0]
        alone = fit_glm(fixed, self.y[rows], BINOMIAL).separated.sum() if logistic else 0
        if alone > 0.9 * separated.sum():
            raise DataError(
                f"Separation in the model of {name!r}: the covariates alone ({listing(regressors.labels[1:count])}) "
                f"predict {alone:,} of {rows.sum():,} units perfectly. Leave out the one that {name!r} is derived from."
            )
        raise DataError(
            f"Separation in the model of {name!r}: {separated.sum():,} of {rows.sum():,} units are predicted "
            f"perfectly, so the coefficient of {listing(labels)} has no finite value and no effect can be estimated. "
            "Use fewer covariates, or more units."
        )

    def feedback(self, theta: Array) -> float:
        """About how much of a change comes back through a block of unbounded values. From 1 on, they run away."""
        coupled, exposure = self.regressors.coupled, self.regressors.echo
        if exposure is None or exposure.ties is None or self.response.name == BINARY.name:
            return 0.0
        return exposure.ties.feedback(float(theta[coupled] * (1 if self.response.linear else self.mean.mean())))

    def require_joint(self, theta: Array) -> None:
        if self.response.linear and (feedback := self.feedback(theta)) >= 1:
            coupling = theta[self.regressors.coupled]
            raise DataError(
                f"The normal block of {self.regressors.of.name!r} is not positive definite: its neighbours' "
                f"coefficient is {coupling:.4g}, and on this network it must not reach {coupling / feedback:.4g}. No "
                "joint distribution has these conditionals. Add what neighbours share as covariates, name it in ",
                say(Option("cluster"), ", use ", Option("neighbors", "mean")),
                say(f", or write a formula without nb({self.regressors.of.name}) in ", Option("models"), "."),
            )


def too_few(name: str, units: int, width: int, coding: bool) -> DataError:
    return DataError(
        f"Only {units:,} units can be used to fit {name!r}, which is too few for its {width:,} coefficients. "
        "Use fewer covariates",
        say(", or ", Option("method", "pseudolikelihood")) if coding else "",
        say(". If only some units have it, name them with ", Option("population"), "."),
    )


def slices(fits: Sequence[Fit]) -> list[slice]:
    """Where each model's parameters stand among those of all."""
    ends = np.cumsum([len(fit.theta) for fit in fits]).tolist()
    return [slice(end - len(fit.theta), end) for fit, end in zip(fits, ends)]
