"""Formulas against R's model.matrix(), and Python's spellings against Formulaic."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from r_support import need, run

import pybridge as pb
from pybridge.data.variables import Variable
from pybridge.models.predictors import FormulaTerms

N = 150
VARIABLES = [
    *map(Variable, "xzw"),
    Variable("g"),
    Variable("b", "binary", (0.0, 1.0)),
    Variable("A", "discrete", (False, True)),
    Variable("f", "discrete", ("1", "2", "10")),
    Variable("h", "discrete", ("low", "high")),
]


def rows(seed, spread):
    rng = np.random.default_rng(seed)
    numbers = [spread * rng.normal(size=N), rng.uniform(1, 3, N) * spread, rng.normal(size=N), rng.integers(1, 5, N)]
    return np.column_stack([*numbers, *(rng.integers(len(v.levels), size=N) for v in VARIABLES[4:])])


FITTED, NEW = rows(0, 1), rows(1, 1.3)
ATOMS = r"""x; z; w; b; A; f; h; A; f; x; factor(g); I(x > 0); (w < 0); log(z, 2); log(z, base = 10); ns(x, 3)
bs(x, df = 4); bs(z, degree = 2, knots = c(1.5, 2)); ns(z, knots = quantile(z, 1:2 / 3)); splines::ns(w, df = 2)
poly(x, 2); poly(z, 3, raw = T); scale(x); scale(z, scale = FALSE); scale(z, center = F); pmin(x, z, w); pmax(x, 0)
I(f == 2); I(f != "10"); I(f %in% c(1, 2)); I(g %in% 1:3); as.numeric(f); as.numeric(as.character(f)); as.integer(h)
I(x * g %in% c(1, 2)); I(x * g %% 2); I(g %/% 2 * x); I(-x^2); I(2^-x); I(-g %% 3); I(!x > 0 & A); I(A + (x > 0))
I(x < 0 | w > 0 & b == 1); ifelse(x > 0, "up", "down"); ifelse(A, x, w); cut(x, c(-Inf, 0, 1, Inf)); round(z, 1)
relevel(f, ref = "2"); relevel(factor(g), 3); interaction(A, h); as.numeric(factor(g * 5)); cbind(x, w); I(2^z^0.5)
cut(g, 1:4, include.lowest = TRUE); cut(g, c(1, 3, 5), right = FALSE, labels = FALSE); I(h == "low"); ns(g, 2)
factor(g, levels = 4:1, labels = c("a", "a", "b", "c")); I(x / 2 * w - 1); sqrt(abs(x)); as.logical(b); I(+A * 2L)
ns(x, 3, Boundary.knots = c(-1, 1)); bs(x, 5, intercept = TRUE); ns(pmax(x, 0), 3); I(ordered(g) > 2); C(f, sum)"""
ATOMS = [atom.strip() for atom in ATOMS.replace("\n", ";").split(";")]


def generated(rng, depth):
    if not depth or rng.random() < 0.2:
        return str(rng.choice(ATOMS[:10] if rng.random() < 0.7 else ATOMS))
    sign = rng.choice(["+", "+", "+", "*", ":", ":", "/", "-", "%in%", "^"])
    if sign == "^":
        return f"({generated(rng, depth - 1)} + {generated(rng, 0)})^2"
    text = f"{generated(rng, depth - 1)} {sign} {generated(rng, depth - 1)}"
    return f"({text})" if rng.random() < 0.4 else text


IN_R = """
library(splines)
read <- function(file) {
  d <- setNames(read.table(file), c("x", "z", "w", "g", "b", "A", "f", "h"))
  transform(d, A = A == 1, f = factor(c(1, 2, 10)[f + 1]), h = factor(h, 0:1, c("low", "high")))
}
fitted <- read("fitted"); new <- read("new"); out <- file("matrices", "wb")
for (text in readLines("formulas")) {
  frame <- model.frame(as.formula(paste("~", text)), fitted)
  x <- suppressWarnings(rbind(model.matrix(terms(frame), frame), model.matrix(terms(frame), new)))
  writeBin(c(ncol(x), as.double(x)), out)
}
close(out)
"""


def same_span(a, b):
    a, b = (x / np.maximum(np.abs(x).max(axis=0), 1e-12) for x in (a, b))
    return len({np.linalg.matrix_rank(x, 1e-8) for x in (a, b, np.hstack([a, b]))}) == 1


def test_generated_formulas_give_rs_columns_on_fitted_and_new_rows(tmp_path):
    need()
    rng = np.random.default_rng(0)
    texts = [*ATOMS, *(f"0 + b:{atom}" for atom in ATOMS), "A/x", "A + A:x", "0 + A + x"]
    texts += [
        rng.choice(["", "", "0 + ", "-1 + "]) + generated(rng, 2) + rng.choice(["", "", " - 1"]) for _ in range(300)
    ]
    ours = {}
    for text in texts:
        try:
            terms = FormulaTerms(VARIABLES, "Y", text, FITTED)
            ours[text] = np.vstack([terms(FITTED), terms(NEW)])
            assert len(terms.labels) == ours[text].shape[1]
        except pb.QueryError as error:
            if not any(cause in str(error) for cause in ("Add that term", "no terms", "has no variable")):
                raise
    assert len(ours) > 0.85 * len(set(texts))
    for name, values in ("fitted", FITTED), ("new", NEW):
        np.savetxt(tmp_path / name, values)
    (tmp_path / "formulas").write_text("\n".join(ours) + "\n")
    (tmp_path / "script.R").write_text(IN_R)
    run("Rscript", "script.R", cwd=tmp_path)
    numbers, different = np.fromfile(tmp_path / "matrices"), []
    for text, x in ours.items():
        theirs, numbers = np.split(numbers[1:], [int(numbers[0]) * 2 * N])
        different += [text] * (not same_span(x, theirs.reshape(-1, 2 * N).T))
    assert different == []


def frame(values):
    table = pd.DataFrame(values, columns=[variable.name for variable in VARIABLES])
    return table.assign(h=pd.Categorical.from_codes(table.h.astype(int), ["low", "high"]))


@pytest.mark.parametrize(
    "text",
    [
        "b * np.log(z) + I(x**2) + {x * w}",
        "C(g) + C(h, contr.sum):x + C(b, Treatment(1)) + x",
        "C(g, levels=[4, 3, 2, 1]) + (x + w + b)**2",
        "cr(x, df=4) + cc(w, df=3) + center(z):b + standardize(z):w",
        "bs(x, df=5, extrapolation='clip') + poly(z, degree=2, raw=True)",
        "x.clip(0) + np.where(x > 0, z, 1) + I(g // 2) + I(g % 2 * x) + Q('w')",
        "I(h.isin(['low']) * x) + I(~(x > 0) & (w > 0)) + np.maximum(x, w) + I((h == 'low').astype(int) * w)",
        "np.sin(2 * np.pi * x) + np.power(z, 2) + np.digitize(x, [0, 1])",
    ],
)
def test_pythons_spellings_keep_formulaics_meaning(text):
    terms, theirs = FormulaTerms(VARIABLES, "Y", text, FITTED), formulaic.model_matrix(text, frame(FITTED))
    expected = np.vstack([theirs, theirs.model_spec.get_model_matrix(frame(NEW))]).astype(float)
    assert same_span(np.vstack([terms(FITTED), terms(NEW)]), expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x + offset(z)", "offset.. is not among"),
        ("x + (1 | f)", "Random effects"),
        ("x + age", "'age' is none of its variables.*may use 'x'"),
        ("I(f * 2)", "no numbers"),
        ("I(f == 3)", "levels are '1', '2', '10'"),
        ("I(h > 'low')", "Only ordered"),
        ("I(0 < x < 1)", "chained"),
        ("I(x<-1)", "not understood"),
        ("2 * x", "inside I"),
        ("poly(x, z, degree = 2)", "one variable"),
        ("as.numeric(factor(ifelse(x > 0, 'a', 'B')))", "language"),
        ("I(x == c(1, 2))", "cannot be used"),
        ("cut(x, c(0, 1))", "outside the breaks"),
        ("x:z + x:f", "Add that term"),
        ("I(log(x) > 0)", "undefined"),
        ("x +", "ends too early"),
    ],
)
def test_what_cannot_be_matched_is_refused(text, cause):
    with pytest.raises(pb.QueryError, match=cause):
        FormulaTerms(VARIABLES, "Y", text, FITTED)


def test_summaries_and_levels_are_those_of_the_fitted_rows():
    terms = FormulaTerms(VARIABLES, "Y", "I(x - mean(x)) + factor(g)", FITTED)
    assert_allclose(terms(NEW)[:, 1], NEW[:, 0] - FITTED[:, 0].mean())
    with pytest.raises(pb.QueryError, match="'5', which is none of its levels"):
        terms(NEW + np.eye(8)[3])


def test_a_variable_may_be_named_like_a_call():
    terms = FormulaTerms([Variable("A"), Variable("nb(A)")], "Y", "A * nb( A ) + I(nb(A)^2)", FITTED[:, :2])
    a, b = FITTED[:, :2].T
    assert_allclose(terms(FITTED[:, :2])[:, 1:].T, [a, b, b**2, a * b])


def test_a_spline_of_a_mediator_and_threads():
    rng = np.random.default_rng(0)
    a = rng.integers(2, size=2000)
    m = a + rng.normal(size=2000)
    data = {"A": a, "M": m, "Y": m**2 + rng.normal(size=2000)}

    def effect(_):
        return pb.estimate(data, "A -> M -> Y", "A", "Y", models={"Y": "bs(M, df = 4)"}, seed=0).estimate.item()

    assert effect(0) == pytest.approx(1, abs=0.25)
    before = list(warnings.filters)
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(effect, range(16)))) == 1
    assert warnings.filters == before
