"""ID beside antecedent, y0 and causaleffect: random ADMGs of directed degree 4 and bidirected degree 1."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import pybridge as pb
from benchmarks import workloads
from benchmarks.harness import SHARED, Row, r_has, run_r, seconds

_CAUSALEFFECT = """
edges <- rbind(input$directed, input$bidirected, input$bidirected[, 2:1])
graph <- igraph::add_edges(igraph::make_empty_graph() + igraph::vertices(input$nodes), t(edges))
igraph::E(graph)$description <- rep(c(NA, "U"), c(nrow(input$directed), 2 * nrow(input$bidirected)))
list(time = seconds(causaleffect::causal.effect(input$y, input$x, G = graph, simp = FALSE), 0.3))
"""


def first_call(build: Callable[[], object], call: Callable[[object], object]) -> float:
    """The median time of the first call on a newly built graph."""
    times = []
    for _ in range(9):
        graph = build()
        start = time.perf_counter()
        call(graph)
        times.append(time.perf_counter() - start)
    return median(times)


def antecedent_seconds(graph: pb.Graph, treatment: str, outcome: str) -> float:
    import antecedent

    build = partial(antecedent.Admg.from_edges, list(graph.nodes), list(graph.directed), list(graph.bidirected))
    query = antecedent.AverageEffect(treatment=treatment, outcome=outcome)
    return first_call(build, lambda built: antecedent.identify(graph=built, query=query))


def y0_seconds(graph: pb.Graph, treatment: str, outcome: str) -> float:
    from y0.algorithm.identify import identify_outcomes
    from y0.dsl import Variable
    from y0.graph import NxMixedGraph

    built = NxMixedGraph.from_str_edges(graph.nodes, graph.directed, graph.bidirected)
    return seconds(lambda: str(identify_outcomes(built, Variable(treatment), Variable(outcome))), 0.2)


def causaleffect_seconds(graph: pb.Graph, treatment: str, outcome: str) -> float:
    return run_r(_CAUSALEFFECT, **graph.to_dict(), x=treatment, y=outcome)["time"]


def verdict_seconds(graph: pb.Graph, treatment: str, outcome: str) -> float:
    return first_call(graph.replace, lambda built: pb.identify(built, treatment, outcome).identified)


def formula_seconds(graph: pb.Graph, treatment: str, outcome: str) -> float:
    return seconds(lambda: str(pb.identify(graph, treatment, outcome)), 0.1)


def run(folder: Path) -> Iterator[Row]:
    comparisons = [
        ("verdict", verdict_seconds, "antecedent", find_spec("antecedent") and antecedent_seconds, 2),
        ("formula", formula_seconds, "y0", find_spec("y0") and y0_seconds, 3),
        ("formula", formula_seconds, "causaleffect", r_has("causaleffect") and causaleffect_seconds, 30),
    ]
    for nodes, degree, confounding in (20, 4, 1), (50, 4, 1), (200, 4, 1), (2000, 4, 1), (50, 10, 1), (50, 4, 3):
        cases = []
        for seed in range(5):
            graph = workloads.confounded(pb.simulate.random_dag(nodes, degree, seed=seed), confounding, seed)
            (treatment,), outcome = workloads.identified_query(graph, 1, seed)
            cases.append((graph, treatment, outcome))
        workload = f"{nodes:,} nodes, degrees {degree} and {confounding}"
        for feature, ours, name, peer, target in comparisons:
            theirs = median(peer(*case) for case in cases) if peer else None
            yield Row(feature, "Python", workload, median(ours(*case) for case in cases), name, theirs, target)

    shapes = {
        "chain": workloads.chain,
        "front-door chain": lambda n: workloads.chain(n).replace(kind="admg", bidirected=[("V0", f"V{n - 1}")]),
    }
    for name, shape in shapes.items():
        small, large = (formula_seconds(shape(n), "V0", f"V{n - 1}") for n in (1000, 10_000))
        yield Row("formula", "Python", f"{name} of 10,000", large, "10 × 1,000 nodes", 10 * small, 0.5)
    networks = SHARED / "data" / "discrete_networks"
    if networks.is_dir():
        times = {}
        for name in "alarm", "andes", "munin":
            graph = workloads.confounded(pb.read_graph(networks / name / "edges.csv"), 1)
            queries = [workloads.identified_query(graph, 1, seed) for seed in range(15)]
            times[name] = median(formula_seconds(graph, a, y) for (a,), y in queries), len(graph.nodes)
            scaled = times["alarm"][0] * len(graph.nodes) / times["alarm"][1]
            yield Row("formula", "Python", f"{name} with confounders", times[name][0], "alarm's, × nodes", scaled, 0.5)
