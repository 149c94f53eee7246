"""What an estimator is given."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pybridge.data.covariance import Covariance
from pybridge.data.parts import Source
from pybridge.data.sample import RowOptions, Sample
from pybridge.data.variables import Variable
from pybridge.identification.factorization import Factorization
from pybridge.identification.verdict import Identification
from pybridge.questions.query import Query
from pybridge.questions.question import Question


@dataclass(frozen=True)
class Task:
    """A checked question and its data. A method with options of its own adds them in a subclass."""

    data: Source | Covariance
    question: Question
    rows: RowOptions
    se: str | None
    draws: int = 1000
    seed: Any = None

    @property
    def query(self) -> Query:
        return self.question.query

    @property
    def subgroup(self) -> set[str]:
        """The nodes of `given` and `by`."""
        return {*self.query.given, *filter(None, [self.question.population.by])}


@dataclass(frozen=True, kw_only=True)
class FormulaTask(Task):
    """A task with its formula, and the columns of that. `given` holds the subgroup's values as the rows hold them."""

    identification: Identification
    effect: Factorization
    columns: Sample | Covariance
    variables: Mapping[str, Variable]
    given: Mapping[str, float]
    models: Mapping[str, str]


class Learners(NamedTuple):
    """What the user gave in place of our learner. `formulas` are right-hand sides, by the modelled variable."""

    regressor: Any = None
    classifier: Any = None
    formulas: Mapping[str, str] = {}
    full_cell: int = 15
    """From so many observations in each, the cells of discrete variables get their own means."""

    @property
    def default(self) -> bool:
        """Whether our learner fits the outcome and the treatment."""
        return not self.formulas and self.regressor is None


@dataclass(frozen=True, kw_only=True)
class RobustTask(FormulaTask):
    """`acting` are the treatments with a path to the outcome. `by_cells` is to be tried first, if there is one."""

    acting: tuple[str, ...]
    adjusted: tuple[str, ...]
    learners: Learners
    by_cells: FormulaTask | None = None
