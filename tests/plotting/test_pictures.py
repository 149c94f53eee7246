import io
import json
import random
import subprocess
import sys
from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import pybridge as pb
from pybridge.graph.colors import FILLS, WITNESS_COLOR
from pybridge.identification.notation import latex_name
from pybridge.plotting.charts import Axis, Chart, Layer, Panel
from pybridge.plotting.layout.picture import layout
from pybridge.plotting.mpl.draw_charts import draw_chart

matplotlib.use("agg")
HOSTILE = r"$\frac{$ <b>_%"


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def rendered(ax):
    ax.figure.savefig(io.BytesIO(), format="png", dpi=40)
    return ax


def random_graph(seed):
    rng = random.Random(seed)
    names = [f"{'n' * rng.randint(1, 14)}{i}" for i in range(rng.randint(1, 16))]
    pairs = list(combinations(names, 2))
    graph = pb.Graph(nodes=names, directed=[pair for pair in pairs if rng.random() < 0.25])
    return graph.cpdag() if seed % 3 else graph.replace(kind=None, bidirected=[p for p in pairs if rng.random() < 0.1])


def check_readable(graph, direction):
    picture = layout(graph, direction=direction)
    json.dumps(picture, allow_nan=False)
    x, y, width, height = (np.array([v[key] for v in picture["nodes"]]) for key in ("x", "y", "width", "height"))
    apart = (abs(x - x[:, None]) >= (width + width[:, None]) / 2) | (
        abs(y - y[:, None]) >= (height + height[:, None]) / 2
    )
    assert (apart | np.eye(len(x), dtype=bool)).all()
    assert min(x - width / 2) > 0
    assert max(y + height / 2) < picture["height"]
    assert len(picture["edges"]) == len(graph.directed + graph.undirected + graph.bidirected)
    place = {node["name"]: i for i, node in enumerate(picture["nodes"])}
    for edge in picture["edges"]:
        steps = np.linspace(0, len(edge["x"]) - 1, 400)
        along_x, along_y = (np.interp(steps, range(len(edge[axis])), edge[axis])[:, None] for axis in "xy")
        assert not ((abs(along_x - x) < width / 2) & (abs(along_y - y) < height / 2)).any()
        assert len(edge["heads"]) == {"--": 0, "->": 1, "<->": 2}[edge["type"]]
        if edge["type"] == "->":
            a, b, tip = place[edge["from"]], place[edge["to"]], edge["heads"][0]
            assert y[a] > y[b] if direction == "down" else x[a] < x[b]
            assert max(abs(tip["x"][0] - x[b]) - width[b] / 2, abs(tip["y"][0] - y[b]) - height[b] / 2) < 0.2
    return picture


@pytest.mark.parametrize("direction", ["down", "right"])
def test_no_edge_or_node_runs_through_a_node(direction):
    for seed in range(30):
        check_readable(random_graph(seed), direction)


def crossings(picture):
    def crosses(e, f):
        p, q = (np.array(edge["x"]) + 1j * np.array(edge["y"]) for edge in (e, f))
        sides = [(np.diff(a).conj()[:, None] * (b - a[:-1, None])).imag > 0 for a, b in ((p, q), (q, p))]
        return (np.diff(sides[0]) & np.diff(sides[1]).T).any()

    return sum(crosses(e, f) for e, f in combinations(picture["edges"], 2))


def test_few_crossings(shared):
    tree = pb.Graph(directed=[(f"{i // 2 * 37 % 101}", f"{i * 37 % 101}") for i in range(2, 40)])
    assert crossings(layout(tree)) == 0
    assert crossings(layout(pb.Graph("a -> x; a -> y; b -> x; b -> y"))) == 1
    for name, most in ("sachs/bnlearn_edges.csv", 3), ("discrete_networks/alarm/edges.csv", 8):
        assert crossings(check_readable(pb.read_graph(shared / "data" / name), "down")) <= most


def test_the_layout_ignores_the_order_of_typing():
    graph = random_graph(9)
    other = graph.replace(nodes=graph.nodes[::-1], directed=graph.directed[::-1], bidirected=graph.bidirected[::-1])
    assert layout(graph) == layout(other)


def test_long_chains_are_drawn_and_huge_graphs_refused():
    assert len(layout(pb.Graph(directed=[(i, i + 1) for i in range(1500)]))["edges"]) == 1500
    for graph in pb.Graph(nodes=range(2001)), pb.Graph(directed=combinations(range(100), 2)):
        with pytest.raises(pb.GraphError, match="to_dot"):
            layout(graph)


def test_the_witness_is_traced_through_hidden_nodes():
    graph = pb.Graph("hidden: U, M, V; Z -> X -> M -> Y; X <- U -> Y; V -> Y")
    picture = layout(graph, "X", "Y", witness=pb.identify(graph, "X", "Y").witness)
    assert {e["from"] + e["to"] for e in picture["edges"] if e["color"] == WITNESS_COLOR} == {"XM", "MY", "UX", "UY"}
    nodes = {node["name"]: node for node in picture["nodes"]}
    assert (nodes["X"]["fill"], nodes["Y"]["fill"]) == (FILLS["treatment"], FILLS["outcome"])
    assert {name for name, node in nodes.items() if node["dashed"]} == {"U", "M", "V"}


def test_graph_pictures():
    graph = pb.Graph(directed=[(HOSTILE, "Y")], bidirected=[(HOSTILE, "Y")])
    for ax in graph.plot(HOSTILE, "Y"), pb.plot(pb.identify(graph, HOSTILE, "Y"), pyplot.subplots()[1]):
        assert {text.get_text() for text in rendered(ax).texts} == {HOSTILE, "Y"}
        assert "why it is not identified" in [text.get_text() for text in ax.get_legend().get_texts()]
    assert not rendered(pb.Graph().plot()).texts
    with pytest.raises(pb.QueryError, match="Did you mean 'Y'"):
        graph.plot(outcome="y")


def estimate(**changes):
    fields = {"terms": (HOSTILE, "B"), "values": np.array([2.0, 0.5]), "covariance": np.diag([0.04, 0.01]), "n": 9}
    return pb.Estimate(**fields | changes, method="a method", treatment=(HOSTILE, "B"), outcome="Y")


@pytest.mark.parametrize(("scale", "axis", "null"), [("difference", "linear", 0), ("odds_ratio", "log", 1)])
def test_a_forest_plot_shows_the_intervals(scale, axis, null):
    result = estimate(scale=scale)
    ax = rendered(pb.plot(result))
    assert (ax.get_xscale(), ax.lines[1].get_xdata()[0]) == (axis, null)
    assert [label.get_text() for label in ax.get_yticklabels()] == [HOSTILE, "B"]
    np.testing.assert_allclose([line[:, 0] for line in ax.collections[0].get_segments()], result.conf_int())


def test_a_forest_plot_without_errors():
    assert "interval" not in rendered(estimate(covariance=np.full((2, 2), np.nan)).plot("B")).get_xlabel()


def test_allocation_curves():
    curve = pd.DataFrame({"allocation": [0.9, 0.1] * 2, "term": ["mean"] * 2 + ["direct"] * 2, "estimate": range(4)})
    result = estimate(tables={"curve": curve.assign(conf_low=curve.estimate - 1, conf_high=curve.estimate + 1)})
    panels = rendered(result.plot()).figure.axes
    assert {ax.get_title(): ax.lines[0].get_ydata().tolist() for ax in panels} == {"mean": [1, 0], "direct": [3, 2]}
    band = rendered(result.plot("direct", ax=pyplot.subplots()[1])).collections[0].get_paths()[0].get_extents()
    np.testing.assert_allclose(band.extents, [0.1, 1, 0.9, 4])


def test_tables_of_effects():
    possible = pd.DataFrame({HOSTILE: [0, 2], "B": [1, 3], f"std_error_{HOSTILE}": [0, 1], "std_error_B": [1, 1]})
    ax = rendered(pb.plot(possible.assign(assumes=[f"{HOSTILE} -> B", ""])))
    assert [line.get_xdata().tolist() for line in ax.lines[:2]] == [[0, 2], [1, 3]]
    total = pd.DataFrame({"treatment": ["A", HOSTILE], "outcome": [HOSTILE, "A"], "estimate": [1.5, np.nan]})
    unknown, effects = (
        im.get_array().filled(0) for im in rendered(pb.plot(total.assign(identified=[True, False]))).images
    )
    assert (effects.tolist(), unknown.tolist()) == ([[0, 1.5], [0, 0]], [[0, 0], [1, 0]])
    with pytest.raises(pb.QueryError, match="no picture"):
        pb.plot(pd.DataFrame({"x": [1]}))


def test_the_tables_that_the_estimators_return():
    rng = np.random.default_rng(0)
    data = {"G": rng.choice(list("abc"), 90), "A": rng.normal(size=90), "Y": rng.normal(size=90)}
    total = pb.total_effects(data, pb.Graph("G -> Y; A -> Y"), outcome="Y")
    ax = rendered(pb.plot(total))
    assert ax.images[1].get_array().ravel().tolist() == total["estimate"].tolist()
    possible = pb.possible_effects(data, pb.Graph("A -- Y", "cpdag"), "A", "Y")
    ax = rendered(pb.plot(possible))
    assert [label.get_text() for label in ax.get_yticklabels()] == possible["assumes"].tolist()
    assert ax.get_xlabel().startswith("Possible effects of A on Y")


def test_names_stay_text_in_html_and_latex():
    assert "<b>_" not in estimate()._repr_html_()
    assert latex_name(r"\input{x}$").count(r"\input") == 0


def test_without_matplotlib_the_error_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; import pybridge; pybridge.Graph('A -> B').plot()"
    assert (
        "pip install matplotlib" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


def test_a_plot_is_picked_by_name_unless_a_term_has_that_name():
    curve = pd.DataFrame({"allocation": [0.1, 0.9], "term": "B", "estimate": 1.0, "conf_low": 0.0, "conf_high": 2.0})
    assert len(estimate(tables={"curve": curve}).plot("forest").get_yticklabels()) == 2
    assert [text.get_text() for text in estimate(terms=("forest", "B")).plot("forest").get_yticklabels()] == ["forest"]
    with pytest.raises(pb.QueryError, match="one of 'forest'"):
        estimate().plot("curve")


def test_bars_and_an_endless_interval():
    layers = [Layer("bars", [0], [0], [1], [2], legend=HOSTILE), Layer("segments", [0.5], [1], [np.inf], [1])]
    ax = rendered(draw_chart(Chart([Panel(layers, Axis(), Axis(visible=False))]), None))
    assert ax.collections[0].get_paths()[0].get_extents().extents.tolist() == [0, 0, 1, 2]
    assert ax.collections[1].get_segments()[0][1, 0] == ax.get_xlim()[1] < 2
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [HOSTILE]


@pytest.mark.parametrize(("df", "widths"), [(None, [1.96, 1.96]), (3, [3.182, 3.182]), ((3, 10), [3.182, 2.228])])
def test_possible_effects_use_their_degrees_of_freedom(df, widths):
    table = pd.DataFrame({"A": [0], "B": [0], "std_error_A": [1], "std_error_B": [1], "assumes": [""]})
    table.attrs["df"] = df
    ends = [lines.get_segments()[0][1, 0] for lines in pb.plot(table).collections]
    np.testing.assert_allclose(ends, widths, atol=1e-3)
