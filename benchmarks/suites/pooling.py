"""Imputed tables and survey designs: beside the plain call and, if our R package is installed, mice and svyglm."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pybridge as pb
from benchmarks.harness import Row, cli_seconds, r_has, run_r, seconds

_GRAPH = "C -> A -> Y; C -> Y"
_IN_R = """
d <- read.csv(input$path); tables <- rep(list(d), 10)
design <- survey::svydesign(~psu, strata = ~stratum, weights = ~w, data = d)
list(
  pooled = seconds(pybridge::adjust(tables, input$graph, "A", "Y")),
  mice = seconds(mice::pool(lapply(tables, function(d) lm(Y ~ A + C, d)))),
  survey = seconds(pybridge::adjust(design, input$graph, "A", "Y")),
  svyglm = seconds(survey::svyglm(Y ~ A + C, design))
)
"""


def run(folder: Path) -> Iterator[Row]:
    graph, path, graph_file = pb.Graph(_GRAPH), folder / "survey.csv", folder / "graph.txt"
    graph_file.write_text(_GRAPH)
    for rows in 2_000, 100_000:
        data = pb.simulate.linear_model(graph, seed=1).sample(rows, seed=1)
        data = data.assign(stratum=data.index % 50, psu=data.index % 200, w=1 + data.index % 3)
        data.to_csv(path, index=False)
        fit, size = partial(pb.adjust, graph=graph, treatment="A", outcome="Y"), f"{rows:,} rows"
        ten, clustered = 10 * seconds(partial(fit, data)), seconds(partial(fit, data, weights="w", cluster="psu"))
        survey = pb.Survey(data, weights="w", cluster="psu", strata="stratum")
        yield Row("10 imputed tables", "Python", size, seconds(partial(fit, [data] * 10)), "10 fits", ten)
        yield Row("survey", "Python", size, seconds(partial(fit, survey)), "cluster=", clustered)
        if all(map(r_has, ("pybridge", "mice", "survey"))):
            found = run_r(_IN_R, path=path, graph=_GRAPH)
            yield Row("10 imputed tables", "R", size, found["pooled"], "lm and mice::pool", found["mice"])
            yield Row("survey", "R", size, found["survey"], "svyglm", found["svyglm"])
    command = "estimate", path, graph_file, "-t", "A", "-o", "Y", "--weights", "w", "--cluster", "psu"
    yield Row("survey", "CLI", size, cli_seconds(*command, "--strata", "stratum"), "--cluster", cli_seconds(*command))
