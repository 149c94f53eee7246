"""What users stored with earlier releases."""

import json

import numpy as np
import pandas as pd
from matplotlib import pyplot

import pybridge as pb
from pybridge.plotting.catalog import chart_of


def test_stored_graphs_open_print_and_plot(shared):
    files = sorted(shared.glob("stored/*/*.graph.txt"))
    assert files
    for file in files:
        graph = pb.read_graph(file)
        assert set(str(graph).splitlines()) == set(file.read_text(encoding="utf-8").splitlines())
        assert {text.get_text() for text in graph.plot().texts} == set(graph.nodes)
    pyplot.close("all")


def test_a_stored_estimate_plots_and_its_keys_remain(shared):
    stored = json.loads((shared / "stored/0d89ed0/estimate.json").read_text())
    (term,) = stored["terms"]
    interval = chart_of(stored | {"table": pd.DataFrame(stored["terms"])}).panels[0].layers[0]
    assert [*interval.x, *interval.x2] == [term["conf_low"], term["conf_high"]]

    data = dict(zip("CAY", np.random.default_rng(0).normal(size=(3, 200)).cumsum(axis=0)))
    fresh = pb.estimate(data, pb.Graph("C -> A -> Y; C -> Y"), "A", "Y").to_dict()
    assert stored.keys() <= fresh.keys()
    assert stored["diagnostics"].keys() <= fresh["diagnostics"].keys()
    for table in "terms", "means":
        assert stored[table][0].keys() <= fresh[table][0].keys()
