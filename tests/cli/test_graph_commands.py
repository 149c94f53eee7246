import json

import pytest
from partial_cases import TABLE_D

from pybridge.cli.main import main


@pytest.fixture
def run(tmp_path, capsys):
    TABLE_D.assign(Z=[1, 2, 4, 3, None, 7, 1, 0]).to_csv(tmp_path / "data.csv", index=False)

    def run(command, graph, *options, status=0):
        (tmp_path / "graph.txt").write_text(graph)
        data = [] if command == "adjustment-set" else [str(tmp_path / "data.csv")]
        assert main([command, *data, str(tmp_path / "graph.txt"), *options]) == status
        out, error = capsys.readouterr()
        return json.loads(out) if "--json" in options else out + error

    return run


TRIANGLE = "kind: cpdag; C -- A -- Y -- C"
ROLES = "-t", "A", "-o", "Y"


def test_possible_effects_narrow_with_knowledge(run):
    assert sorted(row["A"] for row in run("possible-effects", TRIANGLE, *ROLES, "--json")) == pytest.approx([0, 2, 3.5])
    for knowledge in (
        ["--required", "C -> A", "--required", "A -> Y"],
        ["--forbidden", "A -> C; Y -> A"],
        ["--tiers", "C", "--tiers", "A", "--tiers", "Y"],
        ["--tiers", "C, A", "--tiers", "Y", "--required", "C -> A"],
    ):
        assert [row["A"] for row in run("possible-effects", TRIANGLE, *ROLES, *knowledge, "--json")] == pytest.approx(
            [2]
        )
    assert "Y -> A" in run("possible-effects", TRIANGLE, *ROLES)
    assert "more than 2" in run("possible-effects", TRIANGLE, *ROLES, "--limit", "2", status=2)
    assert "conflicts" in run("possible-effects", TRIANGLE, *ROLES, "--required", "A -> Y -> C -> A", status=2)


def test_total_effects_say_what_was_dropped(run):
    rows = run("total-effects", TRIANGLE, "--json")
    assert len(rows) == 6
    assert rows[0] == {"treatment": "C", "outcome": "A", "identified": False, "estimate": None, "std_error": None}
    assert "1 row with missing values dropped" in run("total-effects", "A -> Z", "--missing", "drop")


def test_adjustment_sets(run):
    graph = "R -> S -> A -> Y; R -> Y"
    assert run("adjustment-set", graph, *ROLES) == "{R}\n"
    assert run("adjustment-set", graph, *ROLES, "--minimal", "--json")["adjustment_sets"] == [["R"], ["S"]]
    assert run("adjustment-set", graph, *ROLES, "--exclude", "R") == "{S}\n"
    assert run("adjustment-set", graph, *ROLES, "--check", "S", "--json")["valid"]
    assert "not a valid" in run("adjustment-set", graph, *ROLES, "--check")
    assert "no adjustment)" in run("adjustment-set", "A -> Y", *ROLES)
    assert "identified, but" in run("adjustment-set", "A -> M -> Y; A <-> Y", *ROLES)
    assert "not identified" in run("adjustment-set", "A -> Y; A <-> Y", *ROLES, status=1)


def test_check_graph(run):
    assert "of 1 implied" in run("check-graph", "C -> A -> Y")
    assert [(row["x"], row["y"], row["given"]) for row in run("check-graph", "C -> A -> Y", "--json")] == [
        ("C", "Y", "A")
    ]
    assert "no independence" in run("check-graph", TRIANGLE)
    assert run("check-graph", TRIANGLE, "--json") == []
