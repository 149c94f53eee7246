"""Clocks for Python, R and the command line, and the row that every suite reports."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"

# Defines `seconds(call)` for R scripts, to match `seconds` below.
_R_PRELUDE = """
input <- jsonlite::fromJSON(commandArgs(TRUE)[1])
seconds <- function(call, budget = 1) {
  call <- substitute(call); frame <- parent.frame()
  once <- function() { start <- Sys.time(); eval(call, frame); as.numeric(Sys.time() - start, units = "secs") }
  times <- once()
  while ((sum(times[-1]) < budget && length(times) < 200 && times[1] < 15)) times <- c(times, once())
  if (length(times) > 1) stats::median(times[-1]) else times
}
"""


@dataclass(frozen=True)
class Row:
    """One comparison. `ratio` is the yardstick's figure over ours, so more is better."""

    feature: str
    interface: str  # "Python", "R" or "CLI"
    workload: str
    ours: float
    yardstick: str = ""
    theirs: float | None = None
    target: float | None = None  # the least ratio aimed for
    unit: str = "s"

    @property
    def ratio(self) -> float | None:
        return None if self.theirs is None else self.theirs / self.ours


def seconds(call: Callable[[], object], budget: float = 0.5) -> float:
    """The median time of `call`, repeated for about `budget` seconds. The first call warms up, unless it is long."""
    times: list[float] = []
    while not times or (sum(times[1:]) < budget and len(times) < 200 and times[0] < 15):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times)


def python_seconds(*arguments: object, budget: float = 2) -> float:
    """The time of a new Python process with these arguments."""
    command = [sys.executable, *map(str, arguments)]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True), budget)


def cli_seconds(*arguments: object) -> float:
    """The time of one `pybridge` command, start-up included."""
    return python_seconds("-m", "pybridge", *arguments)


def peak_megabytes(code: str) -> float:
    """The peak resident memory of a new Python process that runs `code` (Linux)."""
    report = "\nprint([line for line in open('/proc/self/status') if 'VmHWM' in line][0].split()[1])"
    done = subprocess.run([sys.executable, "-c", code + report], check=True, capture_output=True, text=True)
    return int(done.stdout.split()[-1]) / 1024


@cache
def r_has(package: str) -> bool:
    """Whether `Rscript` is on the path and has this package."""
    script = "quit(status = !nzchar(system.file(package = commandArgs(TRUE)[1])))"
    return bool(shutil.which("Rscript")) and not subprocess.run(["Rscript", "-e", script, package]).returncode


def run_r(script: str, **inputs: object) -> dict[str, float]:
    """Run R code that sees `input` and `seconds(call)`, and return its last value, a named list of numbers."""
    with tempfile.TemporaryDirectory() as folder:
        code, given, result = (Path(folder, name) for name in ("run.R", "input.json", "result.json"))
        save = "jsonlite::write_json(result, commandArgs(TRUE)[2], auto_unbox = TRUE, digits = NA)"
        code.write_text(f"{_R_PRELUDE}\nresult <- local({{\n{script}\n}})\n{save}\n")
        given.write_text(json.dumps(inputs, default=str))
        done = subprocess.run(["Rscript", code, given, result], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return json.loads(result.read_text()) or {}
