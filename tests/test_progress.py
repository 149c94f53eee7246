import io
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import pybridge as pb
from pybridge import progress

GRAPH = pb.Graph("C -> A -> M -> Y; C -> Y")
DATA = pb.simulate.linear_model(GRAPH, seed=1).sample(2_000, seed=1)
BINARY = (DATA > 0).astype(int)


def parquet(folder):
    DATA.to_parquet(folder / "rows.parquet", row_group_size=500)
    return pb.g_regression(folder / "rows.parquet", GRAPH, "A", "Y")


def on_dask(folder):
    return pb.adjust(pytest.importorskip("dask.dataframe").from_pandas(DATA, npartitions=3), GRAPH, "A", "Y")


def bootstrap(folder):
    return pb.g_regression(DATA, GRAPH, "A", "Y", se="bootstrap", seed=1)


def bootstrap_on_threads(folder):
    with joblib.parallel_config("threading", n_jobs=2):
        return bootstrap(folder)


CALLS = {
    "row group 2 of 4": parquet,
    "reading 3 partitions": on_dask,
    "batch of resamples 1 of 2": bootstrap,
    "batch of resamples 2 of 2": bootstrap_on_threads,
    "block of rows 2 of": lambda _: pb.total_effects(pd.concat([DATA] * 20), GRAPH),
    "learning a model": lambda _: pb.estimate(DATA.assign(A=BINARY.A), GRAPH, "A", "Y"),
    "fold 2": lambda _: pb.estimate(DATA.assign(A=BINARY.A), GRAPH, "A", "Y", learner=LinearRegression()),
    "fitting a model": lambda _: pb.estimate(DATA.assign(Y=BINARY.Y), GRAPH, "A", "Y", method="parametric"),
    "case 2 of": lambda _: pb.possible_effects(DATA, pb.Graph("C -- A; A -- Y; C -- Y", "cpdag"), "A", "Y"),
    "set of tests 2 of": lambda _: pb.check_graph(DATA, GRAPH),
    "imputed table 2 of 3": lambda _: pb.g_regression([DATA, DATA * 2, DATA * 3], GRAPH, "A", "Y"),
}
pytestmark = pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 0)


@pytest.mark.parametrize("words", CALLS)
def test_a_long_call_shows_where_it_is_and_wipes_the_line(words, at_once, tmp_path, capsys):
    CALLS[words](tmp_path)
    out, err = capsys.readouterr()
    assert words in err
    assert (out, err.split("\r")[-2].strip(), err[-1]) == ("", "", "\r")


@pytest.mark.filterwarnings("ignore::UserWarning")  # joblib tells of the tasks that it cancelled
@pytest.mark.parametrize("words", CALLS)
def test_an_interrupt_stops_it_and_only_the_caller_writes(words, at_once, tmp_path, monkeypatch):
    writers = set()

    class Console(io.StringIO):
        def write(self, text):
            writers.add(threading.current_thread())
            if words in text:
                signal.raise_signal(signal.SIGINT)
            return super().write(text)

    monkeypatch.setattr(sys, "stderr", Console())
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            CALLS[words](tmp_path)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert writers == {threading.current_thread()}


def test_a_short_call_shows_nothing(monkeypatch, capsys):
    monkeypatch.setattr(progress, "monotonic", lambda: 0.0)
    bootstrap(None)
    assert capsys.readouterr() == ("", "")


def test_calls_in_several_threads_need_no_stderr(at_once, monkeypatch):
    expected = bootstrap(None).covariance
    monkeypatch.setattr(sys, "stderr", None)
    with ThreadPoolExecutor(2) as pool:
        assert all(np.allclose(fit.covariance, expected) for fit in pool.map(bootstrap, range(2)))
