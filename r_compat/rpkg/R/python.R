# Starting Python, and the one path by which every function calls it.

# The dependencies in pyproject.toml. The library itself is bundled: PyPI's "pybridge" is unrelated.
REQUIREMENTS <- c(
  "charset-normalizer>=3.4",
  "formulaic>=1.1",
  "joblib>=1.4",
  "lazy-loader>=0.4",
  "networkx>=3.3",
  "numba>=0.60",
  "numpy>=1.26",
  "opt-einsum>=3.4",
  "pandas>=2.2",
  "pyarrow>=16",
  "python-calamine>=0.12",
  "scipy>=1.13",
  "tqdm>=4.66"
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
#' @param python The path of Python 3.11 or later.
#' @return `install_pybridge()` gives the environment's Python, invisibly. `python_requirements()` gives
#'   the Python packages needed.
#' @examples
#' python_requirements()
#' @export
install_pybridge <- function(python = reticulate::virtualenv_starter(PYTHON_VERSION)) {
  if (is.null(python)) abort("SetupError", "No Python 3.11 or later was found. Install one, and pass its path.")
  if (!reticulate::virtualenv_exists(VIRTUALENV)) reticulate::virtualenv_create(VIRTUALENV, python, packages = FALSE)
  reticulate::virtualenv_install(VIRTUALENV, REQUIREMENTS)
  invisible(reticulate::virtualenv_python(VIRTUALENV))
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
choose_python <- function() {
  if (reticulate::py_available() || nzchar(Sys.getenv("RETICULATE_PYTHON"))) return(reticulate::py_config())
  if (reticulate::virtualenv_exists(VIRTUALENV)) reticulate::use_virtualenv(VIRTUALENV, required = FALSE)
  tryCatch(reticulate::py_config(), error = function(error) {
    message("Python could not be downloaded, so an installed one is set up.")
    reticulate::use_python(install_pybridge())
    reticulate::py_config()
  })
}

start_python <- function() {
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
      session$call <- reticulate::import("pybridge.rbridge.calls")$call
    },
    error = function(error) refuse_setup(strsplit(conditionMessage(error), "\n")[[1]][1])
  )
}

# Call a Python function with encoded arguments, and signal its warnings and its error in R.
call_python <- function(.function, ...) {
  arguments <- list(...)
  if (is.null(session$call)) start_python()
  answer <- session$call(.function, arguments)
  for (message in answer$warnings) warning(warningCondition(message, class = "pybridge_warning"))
  error <- answer$error
  if (is.null(error)) return(decode(answer$value))
  if (error$type == "SetupError") refuse_setup(error$message)
  abort(error$type, error$message, witness = as_witness(error$witness), remedy = error$remedy)
}

# Pass the calling function's arguments on, `except` some. Those in `...` are already encoded and replace
# their namesakes. `self` names the argument that is a method's object.
forward <- function(name, ..., except = NULL, self = NULL) {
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
