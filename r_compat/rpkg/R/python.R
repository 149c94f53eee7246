# Starting Python, and the one path by which every function calls it.

# The dependencies in pyproject.toml. The library itself is bundled: PyPI's "pybridge" is unrelated.
REQUIREMENTS <- c(
  "beautifulsoup4>=4.13",
  "formulaic>=1.1",
  "joblib>=1.4",
  "lazy-loader>=0.4",
  "networkx>=3.3",
  "numba>=0.60",
  "numpy>=1.26",
  "opt-einsum>=3.4",
  "pandas>=2.2",
  "pyarrow>=16",
  "pyreadstat>=1.3.9",
  "python-calamine>=0.12",
  "rdata>=1.1",
  "scikit-learn>=1.5",
  "scipy>=1.13",
  "threadpoolctl>=3.1"
)
PYTHON_VERSION <- ">=3.11"
VIRTUALENV <- "r-pybridge"

session <- new.env()

.onLoad <- function(libname, pkgname) {
  reticulate::py_require(REQUIREMENTS, python_version = PYTHON_VERSION)
}

#' Set Python up by hand
#'
#' Python is set up on first use, which downloads it. This function makes the virtual environment `r-pybridge`
#' from a Python that you have instead, as first use does if the download fails. Later sessions use it. To use
#' an environment of your own, set `RETICULATE_PYTHON` and install `python_requirements()` there.
#'
#' @param python The path of Python 3.11 or later. By default, one that suits your R: an R from conda needs a
#'   Python from conda, since another loads system libraries that clash with R's own.
#' @return `install_pybridge()` gives the environment's Python, invisibly. `python_requirements()` gives
#'   the Python packages needed.
#' @examples
#' python_requirements()
#' @export
install_pybridge <- function(python = NULL) {
  if (!is.null(python) || !has_environment()) {
    if (is.null(python)) python <- suitable_python()
    if (is.null(python)) {
      remedy <- if (r_is_condas()) "Run `conda install python` in R's environment." else "Install one, and pass its path."
      abort("SetupError", "No Python 3.11 or later that suits this R was found. ", remedy)
    }
    # reticulate's own function needs the program conda for a Python from conda, and micromamba has none.
    folder <- path.expand(file.path(reticulate::virtualenv_root(), VIRTUALENV))
    if (system2(path.expand(python), c("-m", "venv", "--clear", shQuote(folder))) != 0) {
      abort("SetupError", quoted(python), " could not make a virtual environment. Pass a Python that has venv.")
    }
  }
  reticulate::virtualenv_install(VIRTUALENV, REQUIREMENTS)
  invisible(reticulate::virtualenv_python(VIRTUALENV))
}

# The folders above `path` that are conda environments.
conda_prefixes <- function(path) {
  above <- Reduce(function(path, i) dirname(path), 1:4, normalizePath(path, mustWork = FALSE), accumulate = TRUE)
  above[dir.exists(file.path(above, "conda-meta"))]
}

r_is_condas <- function() length(conda_prefixes(R.home())) > 0

suits_r <- function(python) !r_is_condas() || length(conda_prefixes(python)) > 0

has_environment <- function() {
  reticulate::virtualenv_exists(VIRTUALENV) && suits_r(reticulate::virtualenv_python(VIRTUALENV))
}

suitable_python <- function() {
  if (!r_is_condas()) return(reticulate::virtualenv_starter(PYTHON_VERSION))
  prefixes <- c(conda_prefixes(R.home()), Sys.getenv(c("CONDA_PREFIX", "MAMBA_ROOT_PREFIX")))
  found <- c(file.path(prefixes, "bin", "python3"), Sys.getenv("CONDA_PYTHON_EXE"), Sys.which("python3"))
  is_recent <- function(python) system2(python, c("-c", shQuote("import sys; sys.exit(sys.version_info < (3, 11))"))) == 0
  Find(function(python) file.exists(python) && suits_r(python) && is_recent(python), unname(found))
}

#' @rdname install_pybridge
#' @export
python_requirements <- function() REQUIREMENTS

refuse_setup <- function(problem) {
  abort(
    "SetupError", "Python is not ready: ", problem, "\nRun install_pybridge() and restart R. If RETICULATE_PYTHON ",
    "names your own Python, install python_requirements() there, or unset it."
  )
}

# The user's own choice, else the environment of install_pybridge(), else the one that reticulate downloads.
# Under conda's R, conda's Python comes before a download.
choose_python <- function() {
  if (reticulate::py_available() || nzchar(Sys.getenv("RETICULATE_PYTHON"))) return(reticulate::py_config())
  if (!has_environment() && r_is_condas() && !is.null(suitable_python()) && !is_python_requested()) install_pybridge()
  if (has_environment()) reticulate::use_virtualenv(VIRTUALENV, required = FALSE)
  tryCatch(reticulate::py_config(), error = function(error) {
    message("Python could not be downloaded, so an installed one is set up.")
    reticulate::use_python(install_pybridge())
    reticulate::py_config()
  })
}

# By use_python() and its like, or by an active virtual environment.
is_python_requested <- function() {
  required <- get0(".globals", asNamespace("reticulate"))$required_python_version
  length(required) > 0 || any(nzchar(Sys.getenv(c("RETICULATE_PYTHON_ENV", "VIRTUAL_ENV"))))
}

# Comes before anything else that touches reticulate, which would otherwise start a Python of its own choosing.
start_python <- function() {
  if (!is.null(session$call)) return()
  folder <- system.file("python", package = "pybridge")
  if (!file.exists(file.path(folder, "pybridge", "__init__.py"))) {
    abort(
      "SetupError", "This copy of pybridge lacks its Python source, which the repository holds as a symbolic link. ",
      "Clone with `git clone -c core.symlinks=true` and install again, or install a built tarball."
    )
  }
  tryCatch(
    {
      choose_python()
      if (reticulate::py_version() < "3.11") stop("Python ", reticulate::py_version(), " is older than 3.11.")
      # A pybridge that Python has already imported wins over the bundled one.
      found <- reticulate::import_from_path("pybridge", folder)$`__version__`
      if (!identical(found, unname(getNamespaceVersion("pybridge")))) stop("it has imported another pybridge.")
      calls <- reticulate::import("pybridge.rbridge.calls")
      session$verdict <- calls$eff2_calls$quick_verdict
      session$call <- calls$call
    },
    error = function(error) refuse_setup(strsplit(conditionMessage(error), "\n")[[1]][1])
  )
}

# Call a Python function with encoded arguments, and signal its warnings and its error in R.
call_python <- function(.function, ...) {
  start_python()
  answer <- session$call(.function, list(...))
  for (message in answer$warnings) warning(warningCondition(message, class = "pybridge_warning"))
  error <- answer$error
  if (is.null(error)) return(decode(answer$value))
  if (error$type == "SetupError") refuse_setup(error$message)
  abort(error$type, error$message,
    witness = as_witness(error$witness), remedy = error$remedy,
    next_steps = error$next_steps
  )
}

# Pass the calling function's arguments on, `except` some. Those in `...` are already encoded and replace
# their namesakes. `self` names the argument that is a method's object.
forward <- function(name, ..., except = NULL, self = NULL) {
  start_python()
  frame <- parent.frame()
  ready <- list(...)
  names <- setdiff(names(formals(sys.function(sys.parent()))), c(names(ready), except))
  encoded <- function(name) {
    value <- eval(as.name(name), frame)
    if (name == "data" && "network" %in% names) hand_over_units(value) else encode_argument(name, value)
  }
  arguments <- lapply(names, encoded)
  names(arguments) <- replace(names, names %in% self, "self")
  do.call(call_python, c(list(name), arguments, ready), quote = TRUE)
}
