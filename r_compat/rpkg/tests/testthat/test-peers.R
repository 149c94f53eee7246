# pcalg and eff2 are not among the suggested packages, so these tests fetch their functions by name.
peer <- function(package, name) {
  skip_if_not_installed(package)
  getExportedValue(package, name)
}

pc_fit <- function(d, alpha = 0.01, algorithm = "pc", ...) {
  peer("pcalg", algorithm)(list(C = cor(d), n = nrow(d)), peer("pcalg", "gaussCItest"), alpha, colnames(d), ...)
}

test_that("pc() and ges() fits on the Sachs data go straight into g_regression", {
  d <- read.csv(shared_file("data", "sachs", "observational.csv"))
  fit <- pc_fit(d)
  score <- methods::new(methods::getClass("GaussL0penObsScore", where = asNamespace("pcalg")), d)
  ges <- peer("pcalg", "ges")(score)
  for (graph in list(fit, methods::as(fit, "amat"), ges, ges$essgraph)) {
    expect_equal(coef(g_regression(d, graph, c("p38", "jnk"), "pkc")), coef(lm(pkc ~ p38 + jnk, d))[-1])
    expect_error(g_regression(d, graph, "erk", "akt"), "erk -- akt", class = "pybridge_not_identified_error")
  }
  expect_equal(edge_set(cpdag(ges$repr)), edge_set(causal_graph(ges)))
  expect_error(causal_graph(pc_fit(d, algorithm = "fci")), "circle marks")
})

test_that("a fit that is no CPDAG shows why, exactly when pcalg finds it invalid", {
  d <- read.csv(shared_file("data", "sachs", "all_conditions.csv"))
  d <- Filter(is.numeric, d)[1:11]
  verdicts <- sapply(c(1e-10, 0.001, 0.05), function(alpha) {
    fit <- pc_fit(d, alpha)
    valid <- peer("pcalg", "isValidGraph")(methods::as(fit, "amat"), "cpdag")
    if (valid) expect_no_error(causal_graph(fit)) else expect_error(causal_graph(fit), "->|--")
    valid
  })
  expect_false(all(verdicts))
  expect_error(causal_graph(pc_fit(d, solve.confl = TRUE, u2pd = "relaxed")), "conflict mark")
})

test_that("estimateEffect returns what eff2 returns", {
  theirs <- peer("eff2", "estimateEffect")
  utils::data("ex1", package = "eff2", envir = environment())
  for (x in list(c(5, 3), c(10, 8), 10)) {
    expect_equal(estimateEffect(ex1$data, x, 7, ex1$amat.cpdag), theirs(ex1$data, x, 7, ex1$amat.cpdag))
  }
  set.seed(1)
  for (x in list(c(5, 3), 10)) {
    fits <- lapply(c(estimateEffect, theirs), function(f) f(ex1$data, x, 7, ex1$amat.cpdag, TRUE))
    expect_equal(lapply(fits[[1]], attributes), lapply(fits[[2]], attributes))
  }
})

test_that("a skeleton is no CPDAG, however it was called", {
  set.seed(1)
  d <- data.frame(A = rnorm(500), B = rnorm(500))
  d$Y <- d$A + d$B + rnorm(500)
  arguments <- list(list(C = cor(d), n = 500), peer("pcalg", "gaussCItest"), 0.01, names(d))
  expect_error(causal_graph(do.call(peer("pcalg", "skeleton"), arguments)), "kind")
  expect_equal(causal_graph(do.call(peer("pcalg", "pc"), arguments))$kind, "cpdag")
  learn <- peer("pcalg", "skeleton")
  expect_error(causal_graph(do.call("learn", arguments)), "kind")
})
