"""What the tests of both bridges share."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
RPKG = ROOT / "r_compat" / "rpkg"
IN_CI = os.environ.get("CI", "").lower() in ("1", "true")
PEERS = {"eff2", "pcalg", "causaleffect"}  # these alone may be absent in CI


@cache
def installed_packages():
    if not shutil.which("Rscript"):
        return set()
    done = subprocess.run(["Rscript", "-e", "cat(.packages(TRUE))"], capture_output=True, text=True)
    return set(done.stdout.split())


def need(*packages):
    """Skip without R or these packages; in CI, fail."""
    for name in "base", *packages:
        if name not in installed_packages():
            reason = "needs R" if name == "base" else f"needs the R package {name}"
            (pytest.fail if IN_CI and name not in PEERS else pytest.skip)(reason)


@pytest.fixture(scope="session")
def r():
    """Evaluate R code in this process."""
    import r_compat

    need()
    try:
        r_compat.session.require_package("base")
    except r_compat.RUnavailableError as error:
        (pytest.fail if IN_CI else pytest.skip)(str(error))
    from rpy2 import robjects

    return robjects.r


def run(*command, library=None, cwd=None, **variables):
    """Run a command with `library` first among R's libraries, and return what it printed."""
    environment = {**os.environ, "RETICULATE_PYTHON": sys.executable, "LANGUAGE": "en", **variables}
    environment["R_LIBS"] = os.pathsep.join(filter(None, [str(library or ""), os.environ.get("R_LIBS")]))
    for name in "PYTHONPATH", "R_SESSION_INITIALIZED", "PYTHON_SESSION_INITIALIZED":  # the last two are rpy2's
        environment.pop(name, None)
    done = subprocess.run(list(map(str, command)), env=environment, cwd=cwd, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@cache
def _built(folder):
    folder.mkdir()
    run("R", "CMD", "build", RPKG, cwd=folder)
    (tarball,) = folder.glob("*.tar.gz")
    (folder / "library").mkdir()
    run("R", "CMD", "INSTALL", "-l", folder / "library", tarball)
    return folder / "library"


@pytest.fixture(scope="session")
def r_library(tmp_path_factory):
    """An empty R library into which the built tarball, which lies beside it, was installed."""
    need("reticulate", "generics")
    return _built(tmp_path_factory.getbasetemp() / "rpkg")
