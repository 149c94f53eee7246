# Tables on their way to pybridge/rbridge/from_r.py. r_compat loads this file too.

encode_data <- function(x) {
  if (inherits(x, "pybridge_covariance")) {
    values <- matrix(as.double(x$matrix), nrow(x$matrix))
    return(tagged("covariance",
      values = values, rows = strings(rownames(x$matrix)), columns = strings(colnames(x$matrix)), n = encode(x$n, "n")
    ))
  }
  if (is.character(x) && is.null(oldClass(x)) && is.null(dim(x))) return(encode(unname(path.expand(x)), "data"))
  if (!is.data.frame(x)) {
    if (!is.null(tables <- imputed_tables(x))) return(lapply(tables, encode_data))
    if (!is.null(design <- survey_parts(x))) {
      return(tagged("survey", table = encode_data(design$table), roles = lapply(design$roles, strings), lonely = design$lonely))
    }
    if (is.environment(x)) x <- as.list(x) # with(imputed, f(environment(), ...))
  }
  names <- if (is.matrix(x)) colnames(x) else if (is.list(x)) names(x)
  if (is.null(names)) {
    abort(
      "DataError", "The data, of class ", quoted(class(x)[1]), ", have no named columns to match to the nodes. ",
      "Pass a data frame, a matrix with column names, a covariance() or the path of a file."
    )
  }
  encode_table(x, names)
}

# The tables or designs that an object of mice or mitools, or a plain list, holds. NULL for other data.
imputed_tables <- function(x) {
  if (inherits(x, "mids")) x <- mice::complete(x, "all")
  if (inherits(x, c("imputationList", "amelia"))) x <- x$imputations
  if (inherits(x, "svyimputationList")) x <- x$designs
  is_table <- function(item) is.data.frame(item) || inherits(item, "survey.design") || is.matrix(item) && ncol(item) > 1
  if (is.list(x) && !is.data.frame(x) && length(x) && all(vapply(x, is_table, NA))) unname(unclass(x))
}

# A design of the survey package as its table with further columns, whose `roles` are pybridge.Survey's keywords.
survey_parts <- function(x) {
  if (!inherits(x, c("survey.design", "svyrep.design", "twophase", "twophase2", "multiframe"))) return(NULL)
  kind <- if (inherits(x, "svyrep.design")) {
    "has replicate weights"
  } else if (inherits(x, c("twophase", "twophase2", "multiphase", "multiframe"))) {
    "has several phases or frames"
  } else if (!is.null(x$postStrata)) {
    "is calibrated, raked or post-stratified"
  } else if (!inherits(x, "survey.design2") || isTRUE(x$pps)) {
    "samples in proportion to size without replacement"
  } else if (!is.data.frame(x$variables)) {
    "keeps its table in a database"
  }
  if (!is.null(kind)) {
    abort(
      "DataError", "This design ", kind, ", which the errors here cannot allow for. Pass a plain svydesign() with ",
      "its final weights, first-stage ids and strata."
    )
  }
  lonely <- getOption("survey.lonely.psu", "fail")
  if (isTRUE(getOption("survey.adjust.domain.lonely")) && lonely %in% c("adjust", "average")) {
    abort("DataError", "The option survey.adjust.domain.lonely is not followed here. Set it to FALSE.")
  }
  stages <- seq_len(if (is.null(x$fpc$popsize) || isTRUE(getOption("survey.ultimate.cluster"))) 1 else ncol(x$cluster))
  by_stage <- function(part, read) if (!is.null(part)) lapply(stages, function(k) read(part[, k]))
  codes <- function(ids) if (is.factor(ids)) as.integer(ids) else match(ids, unique(ids))
  added <- Filter(length, list(
    weights = list(1 / as.vector(x$prob)), cluster = by_stage(x$cluster, codes), strata = by_stage(x$strata, codes),
    fpc = by_stage(x$fpc$popsize, as.double), drawn = by_stage(x$fpc$sampsize, as.double)
  ))
  roles <- Map(function(role, columns) sprintf("(%s %d)", role, seq_along(columns)), names(added), added)
  columns <- c(as.list(x$variables), stats::setNames(unlist(added, FALSE), unlist(roles)))
  list(table = list2DF(columns), roles = roles, lonely = lonely)
}

# Python asks for each column that it needs, by position.
encode_table <- function(x, names) {
  force(x)
  fetch <- function(position) encode_column(if (is.matrix(x)) x[, position] else .subset2(x, position))
  tagged("table", names = strings(ifelse(is.na(names), "", names)), fetch = fetch, declared = attr(x, "declared", TRUE))
}

# A whole table at once.
encode_frame <- function(x) tagged("frame", names = strings(names(x)), columns = unname(lapply(x, encode_column)))

# reticulate would turn NA into a number, TRUE or "NA", so labels go as codes with 0 for NA.
encode_column <- function(x) {
  coded <- function(kind, codes, levels = NULL) {
    if (anyNA(codes)) codes[is.na(codes)] <- 0L
    list(kind = kind, values = as_numpy(codes), levels = strings(levels))
  }
  if (inherits(x, "POSIXlt")) x <- as.POSIXct(x)
  if (!is.atomic(x) || is.null(x) || is.complex(x) || is.raw(x)) return(list(kind = paste(typeof(x), "column")))
  if (inherits(x, "Surv")) return(list(kind = "time to an event, which is not covered"))
  if (prod(dim(x)[-1]) != 1) return(list(kind = "matrix"))
  if (is.factor(x)) {
    levels <- levels(x)[!is.na(levels(x))]
    return(coded(if (is.ordered(x)) "ordered" else "factor", match(levels(x), levels)[unclass(x)], levels))
  }
  if (inherits(x, "haven_labelled") || !is.null(names(attr(x, "labels", TRUE)))) return(encode_labelled(x))
  if (inherits(x, "integer64") && any(abs(x) >= 2^53, na.rm = TRUE)) x <- as.character(x)
  if (is.character(x)) {
    levels <- unique(as.vector(x[!is.na(x)]))
    return(coded("text", match(x, levels), levels))
  }
  if (is.logical(x)) return(coded("logical", as.integer(x) + 1L))
  if (inherits(x, c("Date", "POSIXct"))) return(list(kind = "time", values = as_numpy(as.double(as.POSIXct(x)))))
  if (!is.null(attributes(x)) || (is.integer(x) && anyNA(x))) x <- as.double(x)
  list(kind = "number", values = as_numpy(x))
}

# haven's value labels and missing codes. Stata's tagged NA are NA like any other.
encode_labelled <- function(x) {
  values <- as.vector(unclass(x))
  codes <- function(x) scalars(if (is.character(values)) utf8(x) else as.double(x))
  labels <- attr(x, "labels", TRUE)
  labels <- labels[!is.na(labels)]
  c(encode_column(values), list(labelled = list(
    codes = codes(unname(labels)), labels = strings(names(labels)),
    na_values = codes(attr(x, "na_values", TRUE)), na_range = codes(attr(x, "na_range", TRUE))
  )))
}

scalars <- function(x) as.list(x)

# reticulate's exported converters all copy a vector; the one behind its data frames shares R's memory.
as_numpy <- function(x) {
  share <- get0("r_convert_dataframe", asNamespace("reticulate"), inherits = FALSE)
  if (is.null(share) || !length(x)) array(x) else reticulate::py_get_item(share(list(x = x), FALSE), "x")
}

#' Data other than a data frame
#'
#' `covariance()` lets a covariance matrix stand in for the rows, in the linear estimators. `read_data()`
#' reads a CSV, Excel, Parquet, Stata, SPSS, SAS or R file as the other functions do when they are given its path.
#'
#' @param matrix A covariance matrix with the variables' names.
#' @param n The number of rows behind it. Without it there are no standard errors.
#' @param path The path of a file.
#' @param text `TRUE`, or the names of columns to keep as they are written, such as ids.
#' @param decimal The decimal mark, where the file leaves it in doubt.
#' @param sheet The name of a workbook's sheet.
#' @param na_values Codes for a missing value: a vector for all columns, or a list by column.
#' @return An object to pass as `data`.
#' @examples
#' g_regression(covariance(cov(mtcars), n = 32), "cyl -> wt; cyl -> mpg; wt -> mpg", "wt", "mpg")
#' @export
covariance <- function(matrix, n = NULL) {
  matrix <- as.matrix(matrix)
  if (!is.numeric(matrix) || is.null(colnames(matrix))) {
    abort("DataError", "A covariance matrix holds numbers and has column names, as cov(data) gives it.")
  }
  structure(list(matrix = matrix, n = n), class = "pybridge_covariance")
}

#' @rdname covariance
#' @export
read_data <- function(path, text = FALSE, decimal = NULL, sheet = NULL, na_values = NULL) forward("read_table")
