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
VENV, RENV = ROOT / ".venv", ROOT / ".renv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
IN_CI = os.environ.get("CI", "").lower() in ("1", "true")

FROM_CONDA = "reticulate generics testthat igraph dagitty bnlearn Matrix tibble data.table jsonlite remotes"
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


def install_extra(extra):
    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    return once(VENV / f"{extra}.installed", project, PYTHON, "-m", "pip", "install", "-q", "-e", f".[{extra}]")


def put_first(variable, path):
    os.environ[variable] = os.pathsep.join(filter(None, [str(path), os.environ.get(variable)]))


def use_conda_r():
    """Put conda-forge's R on the path, if there is a program to install it."""
    conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if not conda or os.name == "nt":
        return
    packages = ["r-base=4.5", *(f"r-{name.lower()}" for name in FROM_CONDA.split())]
    action = "install" if (RENV / "conda-meta").is_dir() else "create"
    command = [conda, action, "-qy", "-p", RENV, "--override-channels", "-c", "conda-forge", *packages]
    if not once(RENV / "installed", " ".join(packages), *command):
        print("R could not be installed from conda-forge. Looking for an installed R.", flush=True)
        return
    put_first("PATH", RENV / "bin")
    os.environ.pop("R_HOME", None)
    # This R needs its own C++ library, and numpy would load the system's older one first.
    if (library := RENV / "lib/libstdc++.so.6").exists():
        link = RENV / "c++" / library.name
        if not link.is_symlink():
            link.parent.mkdir()
            link.symlink_to(Path("..", "lib", library.name))
        put_first("LD_LIBRARY_PATH", link.parent)


def set_up_r():
    """Return what keeps R tests from running, or None."""
    use_conda_r()
    if not shutil.which("Rscript"):
        return "The R tests could not run: there is no R. Install R, or micromamba or conda, and run this again."
    os.environ["RETICULATE_PYTHON"] = str(PYTHON)
    os.environ.setdefault("RPY2_CFFI_MODE", "ABI")  # needs no compiler
    if not install_extra("r"):
        return "The tests of r_compat could not run: rpy2 did not install."
    script = "cat(Filter(function(name) !nzchar(system.file(package = name)), commandArgs(TRUE)))"
    command = ["Rscript", "-e", script, *FROM_CONDA.split(), *NOT_ON_CONDA.split()]
    if absent := subprocess.run(command, capture_output=True, text=True).stdout.split():
        return f"Some R tests could not run: they need the R packages {', '.join(absent)}. See docs/r.md."
    return None


def main():
    if sys.version_info < (3, 11):  # noqa: UP036
        return "pybridge needs Python 3.11 or later."
    if not (PYTHON.exists() or succeeds(sys.executable, "-m", "venv", VENV)) or not install_extra("test"):
        return "The project could not be installed into .venv."
    obstacle = set_up_r()
    if obstacle and IN_CI:
        return obstacle
    put_first("PATH", PYTHON.parent)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    status = subprocess.run([PYTHON, "-m", "pytest", *sys.argv[1:]], cwd=ROOT).returncode
    if obstacle:
        print(f"\n{obstacle}")
    return status


if __name__ == "__main__":
    sys.exit(main())
