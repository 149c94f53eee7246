import json

import numpy as np
import pandas as pd
import pytest

import pybridge as pb
from pybridge.cli.main import main

TRIAL = "Z -> X -> Y; C -> X; C -> Y; X <- U -> Y; hidden: U"
z, c, u, e = np.random.default_rng(0).random((4, 400))
DATA = pd.DataFrame({"Z": 1 * (z > 0.5), "C": c, "X": 1 * (z + c / 2 + u / 2 > 1)}).assign(Y=lambda d: d.X + c + u + e)


@pytest.fixture
def run(tmp_path, capsys):
    DATA.to_csv(tmp_path / "data.csv", index=False)

    def run(command, graph, *options, status=0):
        (tmp_path / "graph.txt").write_text(graph)
        data = [] if command in ("identify", "instruments") else [str(tmp_path / "data.csv")]
        assert main([command, *data, str(tmp_path / "graph.txt"), "-t", "X", "-o", "Y", *options]) == status
        out, error = capsys.readouterr()
        return json.loads(out) if "--json" in options else out + error

    return run


def test_the_no_leads_to_commands_that_answer(run):
    assert "`pybridge instrumental`" in run("identify", TRIAL, status=1)
    steps = run("estimate", TRIAL, "--json", status=1)["next_steps"]
    assert [step["function"] for step in steps] == ["instrumental", "bounds", "identify"]
    assert run("instruments", TRIAL) == "Z\n"
    assert run("instruments", "X -> Y", "--json") == []
    (term,) = run("instrumental", TRIAL, "--using", "Z", "--json")["terms"]
    assert term["conf_low"] == pytest.approx(pb.instrumental(DATA, TRIAL, "X", "Y").conf_int().iloc[0, 0])
    assert "--outcome-range" in run("bounds", TRIAL, status=2)
    found = run("bounds", TRIAL, "--outcome-range", "-1", "4", "--contrast", "0", "1", "--json")
    assert found["upper"] == pytest.approx(-pb.bounds(DATA, TRIAL, "X", "Y", outcome_range=(-1, 4)).lower)


def test_sensitivity(run):
    graph = "C -> X -> Y; C -> Y"
    assert "--benchmark C" in run("sensitivity", graph)
    found = run("sensitivity", graph, "--benchmark", "C", "--times", "0.5", "1", "--share", "0.5", "--json")
    assert found["robustness_value"] == pytest.approx(pb.sensitivity(DATA, graph, "X", "Y", share=0.5).robustness_value)
    assert [row["times"] for row in found["table"]] == [0.5, 1]


def test_each_warning_is_shown_once(run):
    assert run("identify", "digraph { C -> X; X -> Y [style=dashed] }").count("dashed edge X -> Y") == 1
    assert run("sensitivity", "C -> X -> Y; Z -> X; Z -> Y", "--benchmark", "Z", "--times", "99").count("No conf") == 1


def test_an_open_edge_is_settled_by_the_option_that_is_named(run):
    assert "add that with --required" in run("identify", "kind: cpdag; X -- Y", status=1)
    assert "is identified" in run("identify", "kind: cpdag; X -- Y", "--required", "X -> Y")


def test_a_distribution_tells_of_dropped_rows(tmp_path, capsys):
    (tmp_path / "data.csv").write_text("X,Y\n0,a\n1,a\n1,b\n1,\n")
    (tmp_path / "graph.txt").write_text("X -> Y")
    files = [str(tmp_path / name) for name in ("data.csv", "graph.txt")]
    assert main(["distribution", *files, "--do", "X=1", "-o", "Y", "--missing", "drop"]) == 0
    assert "1 row with missing values dropped" in capsys.readouterr().out
