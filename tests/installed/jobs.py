"""Users' jobs, one in each function, on the installed wheel.

`.ci/installed` runs them outside the checkout, in a folder that holds only the README and the vignettes.
The examples in the docstrings, which call every public function, run beside them.
"""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pybridge as pb
import r_compat


def readme_block(language):
    return re.search(rf"^```{language}\n(.*?)^```", Path("README.md").read_text("utf-8"), re.M | re.S)[1]


@pytest.fixture(scope="module")
def r():
    from rpy2 import robjects

    return robjects.r


@pytest.mark.parametrize("package", [pb, r_compat])
def test_the_wheel_is_what_is_imported(package):
    assert Path(package.__file__).is_relative_to(sys.prefix)


def test_the_readmes_command():
    arguments = shlex.split(re.search(r"\.venv/bin/pybridge (.*)", readme_block("sh"))[1])
    done = subprocess.run([Path(sys.prefix, "bin/pybridge"), *arguments], capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stdout) == (0, readme_block("text")), done.stderr


def test_the_readmes_python():
    examples = doctest.DocTestParser().get_doctest(readme_block("pycon"), {}, "README.md", "README.md", 0)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    assert result.attempted > 0 == result.failed


@pytest.mark.parametrize("to", ["igraph", "dagitty", "bn"])
def test_a_graph_goes_to_r_and_back(to):
    graph = pb.read_graph("vignettes/example/graph.txt")
    assert set(r_compat.from_r(r_compat.to_r(graph, to)).directed) == set(graph.directed)


def test_an_r_data_frame_gives_rs_own_slope(r):
    effect = pb.g_regression(r("mtcars"), "hp -> wt -> mpg; hp -> mpg", "wt", "mpg")
    np.testing.assert_allclose(effect.estimate["wt"], r("coef(lm(mpg ~ wt + hp, mtcars))[['wt']]")[0])
