test_that("NA of every type stays missing", {
  columns <- list(
    c(0L, 0L, 1L, 1L, NA), c(FALSE, FALSE, TRUE, TRUE, NA), c(0, 0, 1, 1, NA), c(0, 0, 1, 1, NaN),
    c("a", "a", "b", "b", NA), c("NA", "NA", "b", "b", NA), factor(c("a", "a", "b", "b", NA)),
    addNA(factor(c("a", "a", "b", "b", NA))), ordered(c("z", "z", "b", "b", NA), c("unused", "z", "b"))
  )
  for (column in columns) {
    d <- data.frame(A = column, Y = c(1, 3, 4, 6, 9))
    expect_error(g_regression(d, "A -> Y", "A", "Y"), "1 in 'A'", class = "pybridge_data_error")
    fit <- g_regression(d, "A -> Y", "A", "Y", missing = "drop")
    expect_equal(unname(coef(fit)), 3)
    expect_output(print(fit), "1 row with missing values dropped")
  }
})

test_that("every kind of table gives the same answer, by name", {
  skip_if_not_installed("tibble")
  skip_if_not_installed("data.table")
  path <- tempfile(fileext = ".csv")
  write.csv(D, path, row.names = FALSE)
  integers <- as.data.frame(lapply(D, as.integer))
  scaled <- D
  scaled$C <- scale(D$C)
  tables <- list(
    D[c("Y", "A", "C")], tibble::as_tibble(D), data.table::as.data.table(D), as.matrix(D), as.list(D), integers,
    scaled, path, read_data(path), covariance(cov(D), 8), covariance(cov(D)[3:1, ])
  )
  for (table in tables) expect_equal(coef(g_regression(table, CONFOUNDED, "A", "Y")), c(A = 2))
})

test_that("a Parquet file is read by its path", {
  path <- tempfile(fileext = ".parquet")
  causal_graph("A")
  reticulate::r_to_py(D)$to_parquet(path)
  expect_equal(coef(g_regression(path, CONFOUNDED, "A", "Y")), c(A = 2))
})

test_that("only the columns needed cross the bridge, and none is changed", {
  d <- cbind(D, Z = 1:8, other = 8:1)
  before <- unserialize(serialize(d, NULL))
  crossed <- 0
  real <- encode_column
  local_mocked_bindings(encode_column = function(x) {
    crossed <<- crossed + 1
    real(x)
  })
  g_regression(d, paste(CONFOUNDED, "; Y -> Z"), "A", "Y")
  expect_equal(crossed, 3)
  expect_identical(d, before)
})

test_that("a column that cannot be read is refused only if it is used", {
  for (column in list(as.list(1:8), matrix(1:16, 8), complex(real = 1:8))) {
    d <- D
    d$Z <- column
    expect_equal(coef(g_regression(d, CONFOUNDED, "A", "Y")), c(A = 2))
    expect_error(g_regression(d, "Z -> Y", "Z", "Y"), "column 'Z'", class = "pybridge_data_error")
  }
  expect_error(g_regression(cbind(D, D["A"]), CONFOUNDED, "A", "Y"), "2 columns named 'A'")
  expect_error(g_regression(D[0, ], CONFOUNDED, "A", "Y"), "no rows", class = "pybridge_data_error")
  expect_error(g_regression(unname(as.matrix(D)), CONFOUNDED, "A", "Y"), "no named columns")
})

test_that("dates serve as clusters", {
  d <- transform(noisy(), id = 1:20, day = as.Date("2020-01-01") + 1:20)
  expect_equal(
    vcov(g_regression(d, CONFOUNDED, "A", "Y", cluster = "day")),
    vcov(g_regression(d, CONFOUNDED, "A", "Y", cluster = "id"))
  )
})

test_that("a vector of one name is one name, and odd names survive", {
  d <- stats::setNames(D, c("d", "dose", "pain"))
  expect_named(coef(g_regression(d, "dose -> pain; d -> pain", c("dose"), "pain")), "dose")
  expect_named(coef(g_regression(d, "dose -> pain; d -> pain", c(x = "dose", y = "d"), "pain")), c("dose", "d"))
  odd <- c(".type", iconv("gr\u00f6\u00dfe.1", "UTF-8", "latin1"), "stop(\"IL-6\")")
  graph <- causal_graph(directed = rbind(odd[1:2], odd[2:3], odd[-2]))
  fit <- g_regression(stats::setNames(D, odd), graph, odd[2], odd[3])
  expect_equal(coef(fit), stats::setNames(2, odd[2]))
  expect_setequal(names(fit$diagnostics$variables), odd)
})

test_that("text read in the wrong encoding stays distinct", {
  d <- stats::setNames(data.frame(c("\xe4", "\xe4", "\xf6", "\xf6"), c(1, 3, 4, 6), 0), c("A", "Y", "gr\xf6"))
  expect_equal(unname(coef(g_regression(d, "A -> Y", "A", "Y"))), 3)
})

test_that("bare reticulate passes doubles and single names, and gets plain results", {
  causal_graph("A")
  pb <- reticulate::import("pybridge")
  fit <- pb$g_regression(noisy(), pb$Graph(CONFOUNDED), "A", "Y", se = "bootstrap", draws = 50, seed = 1)
  expect_equal(fit$tidy()$estimate, coef(lm(Y ~ A + C, noisy()))[["A"]])
  expect_equal(fit$to_dict()$n, 200)
  d <- data.frame(A = c(0L, 0L, 1L, 1L, NA), Y = c(1, 3, 4, 6, 9))
  expect_error(pb$g_regression(d, "A -> Y", "A", "Y"), "1 in 'A'")
})

test_that("haven's labels and missing codes are used", {
  skip_if_not_installed("haven")
  d <- data.frame(Y = c(1, 3, 4, 6, 9))
  d$A <- haven::labelled_spss(c(1, 1, 2, 2, 9), c(Yes = 1, No = 2, Refused = 9), na_values = 9)
  path <- tempfile(fileext = ".sav")
  haven::write_sav(d, path)
  for (data in list(d, path, read_data(path))) {
    expect_error(g_regression(data, "A -> Y", "A", "Y"), "1 in 'A'", class = "pybridge_data_error")
    expect_equal(coef(g_regression(data, "A -> Y", "A", "Y", missing = "drop")), c("A: No vs Yes" = 3))
  }
  d$A <- haven::labelled(c(1, 1, 2, 2, haven::tagged_na("a")), c(Yes = 1, No = 2, Refused = haven::tagged_na("a")))
  expect_equal(coef(g_regression(d, "A -> Y", "A", "Y", missing = "drop")), c("A: No vs Yes" = 3))
})

test_that("a stray code is named, and both remedies work as they are written", {
  d <- data.frame(A = c(rep(0:1, 30), 9), Y = c(rep(0:1, 30) + sin(1:60), 0))
  expect_error(g_regression(d, "A -> Y", "A", "Y"), 'na_values = list("A" = c(9))', fixed = TRUE)
  expect_equal(nobs(g_regression(d, "A -> Y", "A", "Y", missing = "drop", na_values = list("A" = c(9)))), 60)
  expect_equal(nobs(g_regression(d, "A -> Y", "A", "Y", na_values = list("A" = c()))), 61)
})

test_that("a date is a quantity in days, and blank text is missing", {
  d <- data.frame(A = as.Date("2020-01-01") + c(0, 1, 3, 7), Y = c(1, 2, 6, 14))
  expect_equal(coef(g_regression(d, "A -> Y", "A", "Y")), coef(lm(Y ~ A, d))["A"])
  d$A <- factor(c("", "a", "b", "b"))
  expect_error(g_regression(d, "A -> Y", "A", "Y"), "1 in 'A'")
})

test_that("a time to an event is refused by name", {
  skip_if_not_installed("survival")
  d <- transform(mtcars, time = survival::Surv(mpg, vs))
  expect_error(estimate_effect(d, "am -> time", "am", "time"), "time to an event", class = "pybridge_data_error")
})
