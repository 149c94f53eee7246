# Errors and warnings as classed conditions. r_compat loads this file too.

# `type` is the name of the Python exception: "GraphError" gives the class "pybridge_graph_error".
abort <- function(type, ..., witness = NULL, remedy = list(), next_steps = list()) {
  class <- paste0("pybridge", tolower(gsub("([A-Z])", "_\\1", type)))
  class <- c(class, "pybridge_error")
  stop(errorCondition(paste0(...),
    type = type, witness = witness, remedy = remedy, next_steps = next_steps, class = class
  ))
}

quoted <- function(names) {
  paste(encodeString(as.character(utils::head(names, 12)), quote = "'"), collapse = ", ")
}

need <- function(package) {
  if (!requireNamespace(package, quietly = TRUE)) {
    installer <- if (package == "graph") "BiocManager::install" else "install.packages"
    abort("SetupError", "This needs the R package ", package, ". In R, run ", installer, "(\"", package, "\").")
  }
}
