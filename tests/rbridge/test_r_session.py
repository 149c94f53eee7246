"""Starting Python from R, and stopping it."""

import os
import site
import sys
from pathlib import Path

import pytest
import r_support
from r_support import run

pytestmark = pytest.mark.r
r_library = r_support.r_library


def test_the_environment_of_install_pybridge_serves_a_first_call_with_ties(r_library, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "r-pybridge")
    (packages,) = tmp_path.glob("r-pybridge/lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    script = """
      Sys.unsetenv(c("RETICULATE_PYTHON", "VIRTUAL_ENV"))
      assignInNamespace("suits_r", function(python) TRUE, "pybridge")
      units <- data.frame(A = rbinom(300, 1, 0.5), Y = rnorm(300))
      fit <- pybridge::auto_g(units, data.frame(from = 1:299, to = 2:300), "A", "Y")
      cat(fit$diagnostics$network$ties, reticulate::py_config()$python)"""
    printed = run("Rscript", "-e", script, library=r_library, cwd=tmp_path, WORKON_HOME=str(tmp_path))
    assert printed == f"299 {tmp_path}/r-pybridge/bin/python"


def test_condas_r_gets_condas_python(r_library, tmp_path):
    for folder in "conda/conda-meta", "conda/lib/R", "conda/bin", "other":
        (tmp_path / folder).mkdir(parents=True)
    for python in tmp_path / "conda/bin/python3", tmp_path / "other/python3":
        python.write_text("#!/bin/sh\n")
        python.chmod(0o755)
    script = """
      invisible(loadNamespace("pybridge"))
      Sys.setenv(R_HOME = file.path(getwd(), "conda/lib/R"), PATH = paste0(getwd(), "/other:/bin"))
      Sys.unsetenv(c("CONDA_PREFIX", "MAMBA_ROOT_PREFIX", "CONDA_PYTHON_EXE"))
      cat(pybridge:::suitable_python(), "")
      unlink("conda/bin/python3")
      tryCatch(pybridge::install_pybridge(), pybridge_setup_error = function(e) cat(conditionMessage(e)))"""
    printed = run("Rscript", "-e", script, library=r_library, cwd=tmp_path, WORKON_HOME=str(tmp_path / "none"))
    assert Path(printed.split()[0]) == tmp_path / "conda/bin/python3"
    assert "conda install python" in printed


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_an_interrupt_in_python_is_rs_interrupt(r_library):
    script = """
      invisible(pybridge::causal_graph("A -> Y"))
      reticulate::py_run_string(paste(
        "import pybridge, signal, time", "def slow(**_): signal.raise_signal(signal.SIGINT); time.sleep(60)",
        "pybridge.adjustment_set = slow", sep = "\\n"
      ))
      cat(tryCatch(pybridge::adjustment_set("A -> Y", "A", "Y"), interrupt = function(i) "stopped"), "")
      cat(pybridge::identify_effect("A -> Y", "A", "Y")$identified)"""
    assert run("Rscript", "-e", script, library=r_library).split() == ["stopped", "TRUE"]
