"""Run the suites in `benchmarks/suites`, and print one Markdown table for each."""

import argparse
import importlib
import os
import pkgutil
import tempfile
from pathlib import Path

from benchmarks import suites
from benchmarks.harness import Row


def figure(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    if unit == "s" and value < 1:
        value, unit = value * 1000, "ms"
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def line(row: Row) -> str:
    ratio = figure(row.ratio, "").strip()
    target = "" if row.target is None else f"{row.target:,.3g}" if row.target < 100 else f"{row.target:,.0f}"
    if row.ratio is not None and row.target is not None and row.ratio < row.target:
        target += " **missed**"
    cells = row.feature, row.interface, row.workload, figure(row.ours, row.unit), row.yardstick
    return "| " + " | ".join([*cells, figure(row.theirs, row.unit), ratio, target]) + " |"


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(names)}; by default, all")
    chosen = parser.parse_args().suites or names
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for us and for the peers
    for name in chosen:
        print(f"\n### {name}\n\n| Feature | From | Workload | pybridge | Yardstick | Its figure | Ratio | Target |")
        print("|---|---|---|--:|---|--:|--:|--:|")
        with tempfile.TemporaryDirectory() as folder:
            for row in importlib.import_module(f"benchmarks.suites.{name}").run(Path(folder)):
                print(line(row), flush=True)


if __name__ == "__main__":
    main()
