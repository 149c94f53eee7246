"""The R examples of the manual and the vignettes print what their `#>` lines show.

A ```python block of `>>>` lines runs here too, in its turn and in the same folder, so that the two
languages can pass each other files. A block that shows no output only has to run.
"""

import doctest
import re
from itertools import groupby

import pytest
import r_support
from r_support import ROOT, need, run

pytestmark = pytest.mark.r
r, r_library = r_support.r, r_support.r_library

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("vignettes/*.md"))]
FLAGS = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS

# Runs each file as the console would, and ends its output with a form feed.
CONSOLE = """
local({
  options(width = 110)
  grDevices::pdf(NULL)
  show <- function(kind, condition) cat(kind, ": ", conditionMessage(condition), "\\n", sep = "")
  for (file in commandArgs(TRUE)) {
    for (code in parse(file, encoding = "UTF-8")) {
      tryCatch(
        withCallingHandlers(source(exprs = list(code), print.eval = TRUE, echo = FALSE), warning = function(warning) {
          show("Warning", warning)
          invokeRestart("muffleWarning")
        }),
        error = function(error) show("Error", error)
      )
    }
    cat("\\f")
  }
})
"""


def blocks(page):
    found = re.findall(r"^```(r|python(?=\n>>>))\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [(language, code) for language, code in found if not re.search(r"install[._]\w+\(", code)]


def check_r(codes, library, folder, cwd):
    files = [folder / f"block{i}.R" for i in range(len(codes))]
    for file, code in zip([folder / "console.R", *files], [CONSOLE, *codes]):
        file.write_text(code, encoding="utf-8")
    printed = run("Rscript", folder / "console.R", *files, library=library, cwd=cwd).split("\f")[:-1]
    for code, found in zip(codes, printed, strict=True):
        shown = "\n".join(re.findall(r"^#> ?(.*)", code, re.M))
        if shown:
            assert doctest.OutputChecker().check_output(shown, found, FLAGS), f"{code}\nprints\n{found}"
        else:
            assert not re.search("^(Error|Warning): ", found, re.M), f"{code}\nprints\n{found}"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_r_examples(page, r_library, tmp_path, monkeypatch, request):
    need("bnlearn", "dagitty", "igraph")
    monkeypatch.chdir(tmp_path)
    for language, group in groupby(blocks(page), key=lambda block: block[0]):
        codes = [code for _, code in group]
        if language == "r":
            check_r(codes, r_library, tmp_path, ROOT if page.name == "README.md" else tmp_path)
        else:
            request.getfixturevalue("r")
            examples = doctest.DocTestParser().get_doctest("\n".join(codes), {}, page.name, str(page), 0)
            assert doctest.DocTestRunner(optionflags=FLAGS).run(examples).failed == 0


def test_a_stale_output_is_found(r_library, tmp_path):
    check_r(["1 + 1\n#> [1] 2\n"], r_library, tmp_path, tmp_path)
    for stale in "1 + 1\n#> [1] 3\n", "stop('no')\n":
        with pytest.raises(AssertionError, match="prints"):
            check_r([stale], r_library, tmp_path, tmp_path)
