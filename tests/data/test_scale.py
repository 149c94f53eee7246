"""The same answer in memory, streamed from Parquet, and on a Dask cluster."""

import os
import signal

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import pybridge as pb
from pybridge.io.tables.parquet import ParquetSource

GRAPH = pb.Graph("K -> A; K -> Y; C -> A; C -> Y; A -> M -> Y; T -> M; K -> T; T -> B; K -> B")
QUESTIONS = {
    "g_regression": lambda data: pb.g_regression(data, GRAPH, ["A", "T"], "Y"),
    "weights and clusters": lambda data: pb.g_regression(data, GRAPH, "A", "Y", weights="w", cluster="site"),
    "dropped rows": lambda data: pb.g_regression(data, "A -> N; K -> N", "A", "N", missing="drop"),
    "bootstrap": lambda data: pb.g_regression(data, GRAPH, "A", "Y", "bootstrap", draws=20, seed=1),
    "cell frequencies": lambda data: pb.estimate(data, GRAPH, "T", "B", cluster="site"),
    "closed form": lambda data: pb.estimate(data, "A -> M -> Y; A <-> Y", "A", "Y"),
    "factor models": lambda data: pb.estimate(data, "C -> B; T -> B", "T", "B", method="parametric"),
    "doubly robust": lambda data: pb.estimate(data, "K -> T -> Y; K -> Y; A -> Y", "T", "Y", by="K", weights="w"),
    "distribution": lambda data: pb.distribution(data, GRAPH, {"T": 1}, "B", weights="w").to_frame(),
}


def numbers(result):
    return (result.tidy() if isinstance(result, pb.Estimate) else result).select_dtypes("number").to_numpy()


@pytest.fixture(scope="module")
def table():
    """Sorted, so that the first part shows neither every category nor both levels of T."""
    rng, n = np.random.default_rng(1), 12_000
    data = pb.simulate.linear_model(pb.Graph("C -> A -> M -> Y; C -> Y"), seed=1).sample(n, seed=2)
    data = data.assign(K=rng.choice(list("cab"), n), T=rng.integers(2, size=n), B=rng.random(n) < 0.4)
    data = data.assign(C=data.C + 1e6, N=data.Y.mask(rng.random(n) < 0.1), w=rng.uniform(0, 2, n))
    return data.assign(site=rng.integers(700, size=n) + 2**60).sort_values(["K", "T"], ignore_index=True)


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("parquet")
    for i, start in enumerate(range(0, len(table), 1500)):
        table[start : start + 1500].to_parquet(path / f"part{i}.parquet", row_group_size=400)
    return path


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("question", QUESTIONS.values(), ids=QUESTIONS)
def test_parquet_and_dask_agree_with_memory(question, table, folder, client, monkeypatch):
    monkeypatch.setattr(ParquetSource, "_BATCH_CELLS", 1)
    expected = numbers(question(table))
    for data in folder, str(folder / "*.parquet"), dd.read_parquet(folder):
        assert_allclose(numbers(question(data)), expected, rtol=1e-9, atol=1e-12)


def test_a_partitioned_folder_gives_its_key_as_a_column(table, tmp_path):
    table.to_parquet(tmp_path, partition_cols=["K"])
    question = QUESTIONS["g_regression"]
    assert_allclose(numbers(question(tmp_path)), numbers(question(table)), rtol=1e-9, atol=1e-12)


def test_missing_values_are_counted_over_all_parts(table, folder):
    with pytest.raises(pb.DataError, match=f"{table.N.isna().sum():,} in 'N'"):
        pb.g_regression(folder, "A -> N", "A", "N")


def test_the_bootstrap_is_the_same_on_any_workers(table, client):
    def errors():
        return pb.g_regression(table, GRAPH, "A", "Y", "bootstrap", draws=200, seed=3).std_error.to_numpy()

    alone = errors()
    for backend in {"backend": "threading", "n_jobs": 2}, {"backend": "dask"}:
        with joblib.parallel_config(**backend):
            assert_allclose(errors(), alone, rtol=1e-12)


def test_killing_a_worker_in_mid_run_changes_nothing(table, client, tmp_path):
    def read(i):
        """The second reading of a middle part, in the last pass, kills the worker that does it."""
        if i == 4:
            with (tmp_path / "readings").open("a") as log:
                log.write("x")
            if (tmp_path / "readings").read_text() == "xx":
                os.kill(os.getpid(), signal.SIGKILL)
        return table[i * 1500 : (i + 1) * 1500]

    before = set(client.run(os.getpid).values())
    fit = pb.g_regression(dd.from_map(read, range(8), meta=table[:0]), "C -> A -> Y; C -> Y", "A", "Y")
    assert_allclose(numbers(fit), numbers(pb.g_regression(table, "C -> A -> Y; C -> Y", "A", "Y")), rtol=1e-9)
    client.wait_for_workers(2)
    assert set(client.run(os.getpid).values()) != before


def test_an_empty_first_part_is_no_obstacle(table):
    frame = dd.from_pandas(table.assign(row=table.index), npartitions=4)
    question = QUESTIONS["g_regression"]
    assert_allclose(numbers(question(frame[frame["row"] >= 3000])), numbers(question(table[3000:])), rtol=1e-9)


def test_an_empty_file_is_an_error(tmp_path):
    pd.DataFrame({"A": [], "Y": []}).to_parquet(tmp_path / "empty.parquet")
    with pytest.raises(pb.DataError, match="no rows"):
        pb.g_regression(tmp_path / "empty.parquet", "A -> Y", "A", "Y")


def test_categories_keep_their_meaning_in_parquet(table, tmp_path):
    codes = pd.Categorical(table.K.map({"a": 0, "b": 2, "c": 1}))
    for name, column in ("codes", codes), ("words", pd.Categorical(table.K, list("cab"))):
        data = table.assign(K=column)
        data.to_parquet(file := tmp_path / f"{name}.parquet")
        expected = pb.g_regression(data, GRAPH, "K", "Y").estimate
        for source in file, pb.read_table(file):
            pd.testing.assert_series_equal(pb.g_regression(source, GRAPH, "K", "Y").estimate, expected, rtol=1e-9)


def test_a_first_file_without_values_does_not_decide_the_type(table, tmp_path):
    table[:10].assign(K=None).to_parquet(tmp_path / "0.parquet")
    table[10:].to_parquet(tmp_path / "1.parquet")
    found = pb.g_regression(str(tmp_path / "*.parquet"), GRAPH, "A", "Y", missing="drop")
    assert_allclose(numbers(found), numbers(pb.g_regression(table[10:], GRAPH, "A", "Y")), rtol=1e-9)
