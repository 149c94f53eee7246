"""Set up and run all tests: `python3 tests/run.py [pytest arguments]`.

Python's packages go into .venv. R goes into .renv, from conda-forge, where micromamba, mamba or
conda is present; otherwise an installed R is used. With CI=true, tests that cannot run are a failure.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RENV = ROOT / ".renv"
IN_CI = os.environ.get("CI", "").lower() in ("1", "true")

FROM_CONDA = (
    "reticulate generics testthat igraph dagitty bnlearn Matrix tibble data.table jsonlite remotes "
    "mice haven survey network ggplot2 modelsummary broom"
)
NOT_ON_CONDA = "graph ggm"


def succeeds(*command):
    return subprocess.run(command, cwd=ROOT).returncode == 0


def once(stamp, wanted, *command):
    """Run `command`, unless the file `stamp` says that it has already provided what is `wanted`."""
    if stamp.exists() and stamp.read_text(encoding="utf-8") == wanted:
        return True
    print("Setting up:", *command, flush=True)
    if not succeeds(*command):
        return False
    stamp.write_text(wanted, encoding="utf-8")
    return True


def put_first(folder):
    os.environ["PATH"] = os.pathsep.join([str(folder), os.environ.get("PATH", "")])


def use_conda_r():
    """Put conda-forge's R on the path, and say whether that worked."""
    conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if not conda or os.name == "nt":
        return False
    python = f"python={sys.version_info.major}.{sys.version_info.minor}"
    packages = [python, "r-base=4.5", *(f"r-{name.lower()}" for name in FROM_CONDA.split())]
    action = "install" if (RENV / "conda-meta").is_dir() else "create"
    command = [conda, action, "-q", "-y", "-p", RENV, "--override-channels", "-c", "conda-forge", *packages]
    if not once(RENV / "installed", " ".join(packages), *command):
        print("R could not be installed from conda-forge. Looking for an installed R.", flush=True)
        return False
    put_first(RENV / "bin")
    os.environ.pop("R_HOME", None)
    return True


def make_venv():
    """Return the Python of the tests' environment.

    conda-forge's R needs newer system libraries than another Python would load, so it brings its own.
    """
    base, folder = sys.executable, ROOT / ".venv"
    if use_conda_r():
        base = RENV / "bin/python"
        if folder.exists() and (folder / "bin/python").resolve() != base.resolve():
            folder = RENV / "venv"  # .venv was made with another Python, and stays as it is
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not (python.exists() or succeeds(base, "-m", "venv", folder)):
        sys.exit(f"The environment {folder} could not be made.")
    put_first(python.parent)
    return python


def install_extra(python, extra):
    stamp, project = python.parents[1] / f"{extra}.installed", (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    return once(stamp, project, python, "-m", "pip", "install", "-q", "-e", f".[{extra}]")


def set_up_bridges(python):
    """Return what keeps R tests from running, or None."""
    if not shutil.which("Rscript"):
        return "The R tests could not run: there is no R. Install R, or micromamba or conda, and run this again."
    os.environ["RETICULATE_PYTHON"] = str(python)
    os.environ.setdefault("RPY2_CFFI_MODE", "ABI")  # needs no compiler
    if not install_extra(python, "r"):
        return "The tests of r_compat could not run: rpy2 did not install."
    script = "cat(Filter(function(name) !nzchar(system.file(package = name)), commandArgs(TRUE)))"
    command = ["Rscript", "-e", script, *FROM_CONDA.split(), *NOT_ON_CONDA.split()]
    if absent := subprocess.run(command, capture_output=True, text=True).stdout.split():
        return f"Some R tests could not run: they need the R packages {', '.join(absent)}. See docs/r.md."
    return None


def main():
    if sys.version_info < (3, 11):  # noqa: UP036
        return "pybridge needs Python 3.11 or later."
    python = make_venv()
    if not install_extra(python, "test"):
        return "The project could not be installed."
    obstacle = set_up_bridges(python)
    if obstacle and IN_CI:
        return obstacle
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    status = subprocess.run([python, "-m", "pytest", *sys.argv[1:]], cwd=ROOT).returncode
    if obstacle:
        print(f"\n{obstacle}")
    return status


if __name__ == "__main__":
    sys.exit(main())
