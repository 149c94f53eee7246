import json
import subprocess
import sys

import pandas as pd
import pytest
from oracles import exact_rows

import pybridge as pb
from pybridge.cli.main import main


@pytest.fixture
def run(capsys):
    def command(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return command


@pytest.fixture
def front_door(tmp_path):
    exact_rows("U", X=".2 + .6*U", M=".1 + .7*X", Y=".1 + .4*M + .4*U").to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "graph.txt").write_text("X -> M -> Y; X <-> Y; treatment: X; outcome: Y")
    return tmp_path / "data.csv", tmp_path / "graph.txt"


def test_sachs(run, shared, tmp_path):
    data, graph = shared / "data/sachs/observational.csv", shared / "data/sachs/bnlearn_edges.csv"
    pd.read_csv(data).to_parquet(tmp_path / "sachs.parquet")
    for table in data, tmp_path / "sachs.parquet":
        status, out, _ = run("estimate", table, graph, "-t", "erk", "-o", "akt", "--method", "parametric")
        assert status == 0
        assert "by G-regression" in out
        assert "1.365" in out
    assert "by doubly robust" in run("estimate", data, graph, "-t", "erk", "-o", "akt")[1]
    status, out, _ = run("estimate", data, graph, "-t", "erk", "-o", "akt", "--cpdag")
    assert status == 1
    assert "not identified: the path erk -- akt" in out


def test_estimate_and_distribution_as_json(run, front_door):
    _, out, _ = run("estimate", *front_door, "--weights", "p", "--contrast", 0, 1, "--json")
    (term,) = json.loads(out)["terms"]
    assert (term["term"], term["estimate"]) == ("X: 0 vs 1", pytest.approx(-0.28))
    _, out, _ = run("distribution", *front_door, "--weights", "p", "--do", "X=1", "--json")
    assert json.loads(out)[1] == {"Y": 1, "probability": pytest.approx(0.62)}


def test_groups_populations_and_doses(run, tmp_path):
    graph = pb.Graph("C -> A -> Y; C -> Y; D -> Y; outcome: Y")
    data = pb.simulate.linear_model(graph, seed=1).sample(400, seed=1)
    data = data.assign(A=(data.A > 0) * 1, Y=data.Y.mask(data.index % 9 == 0))
    data.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "graph.txt").write_text(str(graph))
    for options in {"treatment": "A", "population": "overlap", "by": "D"}, {"treatment": "D", "at": [-1, 0, 1]}:
        flags = [part for key, x in options.items() for part in (f"--{key}", *(x if isinstance(x, list) else [x]))]
        _, out, _ = run(
            "estimate", tmp_path / "data.csv", tmp_path / "graph.txt", "--json", "--missing", "adjust", *flags
        )
        found = {term["term"]: term["estimate"] for term in json.loads(out)["terms"]}
        assert found == pytest.approx(pb.estimate(data, graph, missing="adjust", **options).estimate.to_dict())


def test_headers_in_another_case_are_matched_and_reported(run, front_door):
    data, _ = front_door
    data.write_text(data.read_text().lower())
    _, out, _ = run("estimate", *front_door, "--weights", "p")
    assert "0.280" in out
    assert "'x' as 'X'" in out


@pytest.mark.parametrize(
    ("text", "more", "status"),
    [("X -> Y", [], 0), ("X -> Y; X <-> Y", [], 1), ("X -- Y -- Z", ["--kind", "cpdag", "--given", "Z"], 3)],
)
def test_identify_sets_the_exit_status(run, tmp_path, text, more, status):
    (tmp_path / "g.txt").write_text(text)
    found, out, _ = run("identify", tmp_path / "g.txt", "-t", "X", "-o", "Y", "--json", *more)
    assert (found, json.loads(out)["identified"]) == (status, {0: True, 1: False, 3: None}[status])


@pytest.mark.parametrize(
    "more", [["-t", "x"], ["--weights", "q"], ["--given", "M"], ["--scale", "log"], ["--seed", "-1", "--se", "model"]]
)
def test_bad_input_gets_one_line(run, front_door, more):
    for arguments in [*front_door, *more], ["absent.csv", front_door[1]], ["absent.parquet", front_door[1]]:
        status, out, error = run("estimate", *arguments)
        assert (status, out, error.count("\n")) == (2, "", 1)


def test_light_commands_import_nothing_heavy(front_door):
    data, graph = front_door
    for arguments, allowed in (["identify", graph], set()), (["estimate", data, graph], {"pandas"}):
        code = "import sys; from pybridge.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
        loaded = subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).splitlines()[-1].split()
        assert {"pandas", "numba", "networkx", "matplotlib", "formulaic", "rpy2"}.intersection(loaded) == allowed
