"""One `Estimate` from those of several imputed tables. Terms are matched by name; ratios are pooled as logarithms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pybridge.arrays import Array
from pybridge.errors import DataError, listing
from pybridge.estimators.finish import Draft, shown_df
from pybridge.estimators.pooling.pooled_remarks import merged, merged_remarks
from pybridge.estimators.pooling.pooled_tables import pooled_table
from pybridge.inference import rubin
from pybridge.inference.anderson_rubin import AndersonRubin
from pybridge.inference.uncertainty import Uncertainty
from pybridge.remedies import Option
from pybridge.results.estimates import Estimate

_WEAK = 10  # the customary first-stage F
_PROPORTION = "proportion_mediated"


def pooled_estimate(fits: Sequence[Estimate]) -> Estimate:
    first, terms = fits[0], _common_terms(fits)
    places = [[fit.terms.index(term) for term in terms] for fit in fits]
    values = np.array([fit.values[at] for fit, at in zip(fits, places)])
    covariances = np.array([fit.covariance[np.ix_(at, at)] for fit, at in zip(fits, places)])
    complete_df = np.mean([_complete_df(fit)[at] for fit, at in zip(fits, places)], axis=0)
    if ratio := first.scale != "difference":
        values, covariances = np.log(values), covariances / values[:, None] / values[:, :, None]
    found = rubin.pool(values, covariances.diagonal(axis1=1, axis2=2), complete_df)
    centre, covariance = found.values, rubin.total_covariance(values, covariances)
    if ratio:
        centre, covariance = np.exp(centre), covariance * np.exp(centre + centre[:, None])

    said = merged([fit.diagnostics for fit in fits]) | {"imputations": len(fits)}
    said |= {key: merged_remarks([fit.diagnostics[key] for fit in fits]) for key in ("notes", "warnings")}
    said["missing_information"] = dict(zip(terms, found.missing_information.tolist()))
    if lost := [term for term in dict.fromkeys(t for fit in fits for t in fit.terms) if term not in terms]:
        said["warnings"].append(f"Left out, as some imputed tables lack a level or a group: {listing(lost)}.")
    if "subgroup_n" in said:
        said["subgroup_n"] = {term: said["subgroup_n"][term] for term in terms}
    if "heterogeneity_p" in said:
        said["heterogeneity_p"] = math.nan if lost else _heterogeneity_p(first, values, covariances, complete_df)
    if "first_stage_f" in said:
        _pool_reduced_forms(fits, said)
    tables = {}
    for name in [name for name in first.tables if name != _PROPORTION]:
        if (table := pooled_table([fit.tables.get(name) for fit in fits], residual_df(first))) is not None:
            tables[name] = table
        else:
            said["notes"].append(f"The table {name!r} cannot be pooled. Analyse one imputed table to see it.")
    said["notes"].insert(0, _summary(len(fits), ratio, said["missing_information"]))
    pooled = replace(
        first,
        terms=terms,
        values=centre,
        covariance=covariance,
        n=merged([fit.n for fit in fits]),
        method=" or ".join(dict.fromkeys(fit.method for fit in fits)),
        diagnostics=said,
        df=shown_df(found.df.tolist()) if said["se"] else None,
        tables=tables,
    )
    return _with_proportions(pooled, found.df) if any(map(_of_proportion, said["notes"])) else pooled


def _of_proportion(note: str) -> bool:
    return "proportion mediated" in note.lower()


def _with_proportions(pooled: Estimate, df: Array) -> Estimate:
    """A proportion mediated is worked out anew, from the pooled effects."""
    from pybridge.estimators.robust.mediated import add_proportions

    fields = "n", "method", "treatment", "outcome", "terms", "values", "covariance", "scale"
    same = {key: getattr(pooled, key) for key in fields}
    draft = Draft(**same, se=pooled.diagnostics["se"], uncertainty=Uncertainty(pooled.covariance, df))
    add_proportions(draft)
    notes = [note for note in pooled.diagnostics["notes"] if not _of_proportion(note)] + draft.notes
    return replace(pooled, tables={**pooled.tables, **draft.tables}, diagnostics=pooled.diagnostics | {"notes": notes})


def residual_df(fit: Estimate) -> float:
    """As for a regression on the variables used. It stands in where a fit is large enough to use the normal."""
    return max((fit.n or math.inf) - len(fit.diagnostics["variables"]), 1)


def _complete_df(fit: Estimate) -> Array:
    each = np.broadcast_to(fit.df or residual_df(fit), len(fit.terms))
    return np.asarray(np.minimum(each, fit.n or math.inf))


def _common_terms(fits: Sequence[Estimate]) -> tuple[str, ...]:
    """A term's name holds its levels, but not the outcome's, so those are compared too."""
    outcome = fits[0].outcome
    if len(kinds := {str(fit.diagnostics["variables"].get(outcome)) for fit in fits}) > 1:
        raise DataError(
            f"The outcome {outcome!r} is not alike in all imputed tables ({'; '.join(sorted(kinds))}). "
            "Give it the same type and levels, in the same order, in all."
        )
    terms = tuple(term for term in fits[0].terms if all(term in fit.terms for fit in fits))
    if not terms:
        other = next(fit for fit in fits if set(fit.terms) != set(fits[0].terms))
        raise DataError(
            f"The imputed tables share no term: one gives {listing(fits[0].terms)} and another {listing(other.terms)}. "
            "Give the columns the same types and levels, in the same order, in all tables, or name the levels with ",
            Option("contrast"),
            ".",
        )
    return terms


def _heterogeneity_p(first: Estimate, values: Array, covariances: Array, complete_df: Array) -> float:
    """The terms stand group by group, and end in their group's name."""
    groups = len({term.rpartition(" | ")[2] for term in first.terms})
    differences = np.kron(np.diff(np.eye(groups), axis=0), np.eye(values.shape[1] // groups))
    spreads = differences @ np.nan_to_num(covariances) @ differences.T
    return rubin.joint_p_value(values @ differences.T, spreads, float(1 / np.mean(1 / complete_df)))


def _pool_reduced_forms(fits: Sequence[Estimate], said: dict[str, Any]) -> None:
    """One instrument's slopes are pooled, which keeps Anderson and Rubin's test. Several have no common basis."""
    forms = [fit.diagnostics.get("reduced_form") for fit in fits]
    said.pop("anderson_rubin", None)
    said.pop("reduced_form", None)
    if all(form and len(form["slopes"]) == 2 for form in forms):
        slopes, covariances = (np.array([form[key] for form in forms if form]) for key in ("slopes", "covariance"))
        covariances = covariances.reshape(-1, 2, 2)
        complete_df = min(form["df"] or math.inf for form in forms if form)
        df = float(rubin.pool(slopes, covariances.diagonal(axis1=1, axis2=2), complete_df).df.min())
        form = {"slopes": slopes.mean(0), "covariance": rubin.total_covariance(slopes, covariances).ravel(), "df": df}
        said |= {"reduced_form": form, "anderson_rubin": AndersonRubin(form).accepted(0.95)}
    elif said["se"]:
        if (weakest := min(fit.diagnostics["first_stage_f"] for fit in fits)) < _WEAK:
            raise DataError(
                f"Rubin's rules fail for several instruments that are weak (first-stage F = {weakest:.1f}). Combine "
                "them into one score, or name one with ",
                Option("using"),
                ".",
            )
        said["notes"] = [note for note in said["notes"] if "Anderson" not in note]


def _summary(count: int, ratio: bool, lost: dict[str, float]) -> str:
    summary = f"Pooled over {count} imputed tables by Rubin's rules{', on the logarithm' * ratio}."
    if not (shares := [f"{share:.0%}" for share in lost.values() if share == share]):
        return summary
    low, high = np.nanmin([*lost.values()]), np.nanmax([*lost.values()])
    shown = ", ".join(shares) if len(shares) == len(lost) <= 8 else f"{low:.0%} to {high:.0%}"
    return f"{summary} Fraction of missing information: {shown}."
