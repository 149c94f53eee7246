"""The manual and the vignettes print what they show."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

import pybridge as pb
from pybridge.cli.main import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("vignettes/*.md"))]


def python_examples(page):
    return "\n".join(re.findall(r"^```pycon\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S))


def needs_r(page):
    return [pytest.mark.r] if "r_compat" in python_examples(page) else []


@pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")
@pytest.mark.parametrize("page", [pytest.param(p, id=p.name, marks=needs_r(p)) for p in PAGES if python_examples(p)])
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT if page.name == "README.md" else tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    examples = doctest.DocTestParser().get_doctest(python_examples(page), {}, page.name, str(page), 0)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS).run(examples)
    assert result.attempted > 0 == result.failed


def test_the_readmes_first_command_prints_what_it_shows(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert main(shlex.split(re.search(r"\.venv/bin/pybridge (.*)", readme)[1])) == 0
    assert capsys.readouterr().out in readme


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(
        r"\]\((?!https?:)([^)#\s]+)[^)]*\)", re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    )
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in pb.__all__ if not re.search(rf"`{name}\b", reference)] == []
