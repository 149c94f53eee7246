"""What `estimate` says of any answer: which effect it is, and for whom."""

from __future__ import annotations

from pybridge.data.variables import level_text
from pybridge.errors import listing
from pybridge.estimators.finish import Draft
from pybridge.estimators.task import FormulaTask, RobustTask
from pybridge.graph.walks import reach
from pybridge.remedies import Call, say


def remarked(task: FormulaTask, draft: Draft, whom: str | None = None) -> Draft:
    """`whom` replaces the population that was asked about."""
    query, population = task.query, task.question.population
    draft.basis, whom = task.effect.formula, _whom(task, whom)
    groups = f" in each group of {population.by}" if population.by else ""
    facts: dict[str, object] = {"question": f"{_measure(task)} {_change(task)}, for {whom}{groups}.", "whom": whom}
    if isinstance(task, RobustTask):
        facts |= {"adjusted_for": list(task.adjusted), "population": population.whom}
    elif population.whom != "all" or population.by or task.rows.missing == "adjust":
        draft.means = None  # the graph has no path, and the outcome's plain mean is not the one asked for
    draft.facts = {**draft.facts, **facts}
    if affected := sorted(reach(query.treatment, query.graph.children).intersection(population.given)):
        draft.warnings.append(
            say(
                f"The treatment affects {listing(affected)}, so different units fall into this subgroup under each "
                "treatment, and this is no direct effect. For the part of the effect that bypasses a mediator, use ",
                Call("mediation"),
                ".",
            )
        )
    return draft


def _measure(task: FormulaTask) -> str:
    outcome, scale = task.variables[task.query.only_outcome], task.question.contrast.scale
    what = "odds" if scale == "odds_ratio" else "probability"
    mean = f"mean {outcome.name}" if outcome.continuous else f"the {what} of {outcome.name} = {outcome.label(1)}"
    return f"The change in {mean}" if scale == "difference" else f"The factor by which {mean} would change"


def _change(task: FormulaTask) -> str:
    contrast, treatments = task.question.contrast, [task.variables[name] for name in task.query.treatment]
    if contrast.high and contrast.low:
        sides = [[v.label(v.value_of(side[v.name])) for side in (contrast.high, contrast.low)] for v in treatments]
        return "if " + " and ".join(f"{v.name} were {a} rather than {b}" for v, (a, b) in zip(treatments, sides))
    first = treatments[0]
    if len(treatments) > 1:
        return "from changing each treatment, with the others held at their first level or their mean"
    if contrast.at or len(first.levels) > 2:
        return f"between the {'doses' if first.continuous else 'levels'} of {first.name} shown"
    if first.continuous:
        return f"for each unit more of {first.name}"
    return f"if {first.name} were {first.label(1)} rather than {first.label(0)}"


def _whom(task: FormulaTask, instead: str | None) -> str:
    population = task.question.population
    whom = (
        instead
        or {
            "all": "everyone",
            "treated": "the treated",
            "untreated": "the untreated",
            "overlap": "those who could well have been in any of the arms",
        }[population.whom]
    )
    given = " and ".join(f"{name} = {level_text(value)}" for name, value in population.given.items())
    return whom + f" with {given}" * bool(given)
