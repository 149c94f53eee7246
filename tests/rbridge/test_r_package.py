"""The R package: its own tests, R CMD check, installing, and keeping in step with Python."""

import inspect
import json
import shutil
import sys
import tomllib

import pytest
import r_support
from r_support import ROOT, RPKG, need, run

import pybridge as pb

pytestmark = pytest.mark.r
r_library = r_support.r_library

SUGGESTED = "testthat igraph dagitty bnlearn Matrix tibble data.table jsonlite"

# The R function for each Python name that R spells differently.
IN_R = {
    "identify": "identify_effect",
    "estimate": "estimate_effect",
    "read_table": "read_data",
    "Covariance": "covariance",
    "Graph": "causal_graph",
    "Graph.from_adjacency": "causal_graph",
    "Graph.replace": "causal_graph",
    "Graph.to_adjacency": "convert_graph",
    "Graph.to_dagitty": "convert_graph",
    "Graph.plot": "plot.causal_graph",
    "plot": "plot.causal_graph",
    "LinearModel.sample": "sample_data",
    "LinearModel.effect": "true_effect",
    "LinearModel.covariance": "true_covariance",
}
# networkx and causal-learn are Python's own, and a causal_graph is a plain list already.
ONLY_PYTHON = {"Graph.from_networkx", "Graph.to_networkx", "Graph.from_causal_learn", "Graph.to_dict", "Graph.in_order"}
OTHER_ARGUMENTS = {"causal_graph", "convert_graph", "covariance", "plot.causal_graph"}


def public_functions():
    found = {name: getattr(module, name) for module in (pb, pb.simulate) for name in module.__all__}
    functions = {name: value for name, value in found.items() if inspect.isfunction(value)}
    for name in "Graph", "LinearModel":
        methods = inspect.getmembers(found[name], lambda value: inspect.isfunction(value) or inspect.ismethod(value))
        functions |= {f"{name}.{method}": value for method, value in methods if not method.startswith("_")}
    return functions | {name: found[name] for name in ("Graph", "Covariance")}


def default_in_r(parameter):
    if isinstance(parameter.default, tuple):
        return f"c{parameter.default}" if parameter.default else None
    return "required" if parameter.default is parameter.empty else parameter.default


def test_every_public_function_has_its_counterpart_with_the_same_arguments(r_library):
    need("jsonlite")
    script = """
      space <- asNamespace("pybridge")
      names <- c(getNamespaceExports(space), getNamespaceInfo(space, "S3methods")[, 3])
      default <- function(x) if (is.name(x)) "required" else if (is.call(x)) deparse(x) else x
      arguments <- sapply(unlist(names), function(name) lapply(formals(space[[name]]), default), simplify = FALSE)
      cat(jsonlite::toJSON(arguments, auto_unbox = TRUE, null = "null", digits = NA))"""
    in_r = json.loads(run("Rscript", "-e", script, library=r_library))
    for name, function in public_functions().items():
        if name in ONLY_PYTHON:
            continue
        r_name = IN_R.get(name, name.rpartition(".")[2])
        assert r_name in in_r, f"{name} has no R counterpart"
        if r_name not in OTHER_ARGUMENTS:
            expected = [(p.name, default_in_r(p)) for p in inspect.signature(function).parameters.values()]
            skipped = expected[0][0] == "self"
            assert list(in_r[r_name].items())[skipped:] == expected[skipped:], name


def test_version_and_python_requirements_are_the_projects(r_library):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    script = (
        "writeLines(c(format(packageVersion('pybridge')), pybridge:::PYTHON_VERSION, pybridge::python_requirements()))"
    )
    version, python, *requirements = run("Rscript", "-e", script, library=r_library).splitlines()
    assert (version, python) == (pb.__version__, project["requires-python"])
    assert sorted(requirements) == sorted(project["dependencies"])


def run_testthat(library, files, **variables):
    script = """
      results <- testthat::test_dir(commandArgs(TRUE)[1], commandArgs(TRUE)[2], package = "pybridge",
                                    load_package = "installed", reporter = "summary", stop_on_warning = TRUE,
                                    perl = TRUE)
      stopifnot(!as.data.frame(results)$skipped)"""
    tests = shutil.copytree(RPKG / "tests/testthat", library.parent / f"testthat-{abs(hash(files))}")
    run("Rscript", "-e", script, tests, files, library=library, NOT_CRAN="true", **variables)


def test_testthat(r_library):
    need(*SUGGESTED.split())
    run_testthat(r_library, "^(?!shared|stored|peers)")


def test_testthat_on_shared_data(r_library, shared):
    need(*SUGGESTED.split())
    run_testthat(r_library, "^(shared|stored)", PYBRIDGE_SHARED=str(shared))


@pytest.mark.peer
def test_testthat_with_live_peers(r_library, shared):
    need("testthat", "pcalg", "eff2")
    run_testthat(r_library, "^peers", PYBRIDGE_SHARED=str(shared))


def test_r_cmd_check_has_no_error_or_warning(r_library, tmp_path):
    need(*SUGGESTED.split())
    (tarball,) = r_library.parent.glob("*.tar.gz")
    (tmp_path / "profile").write_text("options(repos = c(CRAN = paste0('file://', getwd())))\n")
    offline = {"R_PROFILE_USER": str(tmp_path / "profile")}
    (tmp_path / "src/contrib").mkdir(parents=True)
    (tmp_path / "src/contrib/PACKAGES").touch()
    printed = run("R", "CMD", "check", "--no-manual", "--no-tests", tarball, cwd=tmp_path, **offline)
    print(printed)
    assert "checking examples ... OK" in printed
    assert "WARNING" not in printed
    assert "no visible" not in printed


def test_it_installs_from_a_git_url_and_runs_its_own_python(tmp_path):
    need("reticulate", "generics", "remotes")
    clone, library = tmp_path / "clone", tmp_path / "library"
    library.mkdir()
    for folder in "pybridge", "r_compat":
        shutil.copytree(ROOT / folder, clone / folder, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for command in ("init",), ("add", "."), (*identity, "commit", "-m", "Test"):
        run("git", *command, cwd=clone)
    install = "remotes::install_git(commandArgs(TRUE), subdir = 'r_compat/rpkg', dependencies = FALSE)"
    run("Rscript", "-e", install, clone.as_uri(), library=library)
    shutil.rmtree(clone)
    use = """
      fit <- pybridge::g_regression(data.frame(A = c(0, 0, 1, 1), Y = c(1, 3, 4, 6)), "A -> Y", "A", "Y")
      cat(coef(fit), reticulate::import("pybridge")$`__file__`)"""
    effect, source = run("Rscript", "-e", use, library=library, cwd=tmp_path).split(" ", 1)
    assert (effect, source) == ("3", str(library / "pybridge/python/pybridge/__init__.py"))
    every_kind = "for (topic in commandArgs(TRUE)) example(topic, 'pybridge', character.only = TRUE)"
    topics = "identify_effect estimate_effect mediation instrumental bounds sensitivity possible_effects auto_g target"
    printed = run("Rscript", "-e", every_kind, *topics.split(), library=library, cwd=tmp_path)
    assert [topic for topic in topics.split() if f"{topic}(" not in printed] == []


def test_a_python_without_the_requirements_gets_a_remedy(r_library, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare")
    script = "tryCatch(pybridge::causal_graph('A -> B'), pybridge_setup_error = function(e) cat(conditionMessage(e)))"
    printed = run("Rscript", "-e", script, library=r_library, RETICULATE_PYTHON=str(tmp_path / "bare/bin/python"))
    assert "No module named" in printed
    assert "install_pybridge()" in printed
