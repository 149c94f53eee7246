"""From the arguments that estimators share to a checked `Task`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pybridge.data.covariance import Covariance
from pybridge.data.parts import Source
from pybridge.data.sample import RowOptions
from pybridge.errors import QueryError, listing, require_option
from pybridge.estimators.task import Learners
from pybridge.graph.names import as_name, as_names
from pybridge.io.opening import open_source
from pybridge.models.predictors import read_models
from pybridge.questions.query import Query
from pybridge.questions.question import Contrast
from pybridge.remedies import Code, Option

ERRORS = ("robust", "model", "bootstrap", None)
MAX_DOSES = 200


def as_data(data: Any) -> Source | Covariance:
    return data if isinstance(data, Covariance) else open_source(data)


def as_errors(se: str | None, data: Any, rows: RowOptions, kinds: tuple[str | None, ...] = ERRORS) -> str | None:
    """Return the kind of standard error to compute, or raise if the data cannot give it."""
    require_option("se", se, kinds)
    if isinstance(data, Covariance):
        rows.require_no_columns()
        if se == "bootstrap":
            raise QueryError(
                "The bootstrap needs the rows, not a covariance matrix. Pass the table, or use ",
                Option("se", "model"),
                ".",
            )
        return "model" if se and data.n else None
    if se == "model" and (rows.cluster or (rows.weights and rows.weight_type == "sampling")):
        raise QueryError("Model-based errors ignore clusters and sampling weights. Use ", Option("se", "robust"), ".")
    return se


def as_values(values: Mapping[Any, Any] | None, keyword: str) -> dict[str, Any]:
    """Return a value for each of some variables, by name."""
    if not isinstance(values, Mapping | None):
        example = Option(keyword, {"X": 1})
        raise QueryError(f"{keyword}= takes a value for each variable, as in ", example, f", not {values!r:.60}.")
    return {as_name(name, QueryError): value for name, value in (values or {}).items()}


def as_group(by: Any) -> str | None:
    names = as_names(by, QueryError)
    if len(names) > 1:
        raise QueryError(Option("by"), f" takes one node, not {listing(names)}. Combine them into one column.")
    return names[0] if names else None


def as_learners(learner: Any, models: Any) -> Learners:
    regressor = classifier = None
    if learner is not None:
        from pybridge.models.learners.supplied import read_learner

        regressor, classifier = read_learner(learner)
    return Learners(regressor, classifier, read_models(models))


def as_doses(at: Any, query: Query) -> tuple[Any, ...]:
    at = at.tolist() if hasattr(at, "tolist") else at
    doses = () if at is None else at if isinstance(at, list | tuple | range) else [at]
    if at is not None and not 0 < len(doses) <= MAX_DOSES:
        raise QueryError(Option("at"), f" takes from 1 to {MAX_DOSES} doses, not {len(doses):,}.")
    if doses and len(query.treatment) > 1:
        raise QueryError(Option("at"), " names doses of one treatment. With several, use ", Option("contrast"), ".")
    return tuple(doses)


def as_contrast(contrast: Any, query: Query, scale: str, at: Any = None) -> Contrast:
    """Read a pair of values, or of dicts with a value for each treatment."""
    if contrast is None:
        return Contrast(scale=scale, at=as_doses(at, query))
    contrast, names = contrast.tolist() if hasattr(contrast, "tolist") else contrast, query.treatment
    if not isinstance(contrast, list | tuple) or len(contrast) != 2:
        raise QueryError(f"contrast={contrast!r:.60} must be a pair (a, b), for the effect of a against b.")
    if len(names) > 1 and not all(isinstance(side, Mapping) for side in contrast):
        pair = Code("two dicts with the keys", "a list of two lists with the names")
        raise QueryError("With several treatments, contrast= takes ", pair, f" {listing(names)}.")
    high, low = (as_values(side, "contrast") if isinstance(side, Mapping) else {names[0]: side} for side in contrast)
    for side in high, low:
        if side.keys() != set(names):
            raise QueryError(f"The contrast sets {listing(side)}, but the treatment is {listing(names)}.")
    return Contrast(high, low, scale, as_doses(at, query))
