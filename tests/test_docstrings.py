"""Public functions explain all their arguments, and their examples print what they show."""

import doctest
import inspect
import re

import pytest

import pybridge as pb

PUBLIC = {name: getattr(module, name) for module in (pb, pb.simulate) for name in module.__all__}
FUNCTIONS = [name for name, item in PUBLIC.items() if inspect.isfunction(item)]
EXAMPLES = [
    test
    for name, item in PUBLIC.items()
    if callable(item)
    for test in doctest.DocTestFinder().find(item, name, globs={})
    if test.examples
]


def sections(function):
    """The text under each numpydoc heading."""
    pieces = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(function) or "", flags=re.M)
    return dict(zip(pieces[1::2], pieces[2::2]))


@pytest.mark.parametrize("name", [*FUNCTIONS, "Covariance"])
def test_the_docstring_is_complete(name):
    found = sections(PUBLIC[name])
    assert {"Parameters", "Examples", *["Returns"] * (name in FUNCTIONS)} - found.keys() == set()
    entries = re.findall(r"^[^\s:][^:\n]*", found["Parameters"] + found.get("Other Parameters", ""), re.M)
    explained = [word for entry in entries for word in re.findall(r"\w+", entry)]
    assert sorted(explained) == sorted(inspect.signature(PUBLIC[name]).parameters)
    assert f"{name}(" in found["Examples"]


@pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")
@pytest.mark.parametrize("examples", EXAMPLES, ids=lambda test: test.name)
def test_the_examples_run(examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS).run(examples)
    assert result.attempted > 0 == result.failed
