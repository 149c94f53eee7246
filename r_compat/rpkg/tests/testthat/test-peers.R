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
})

test_that("fci() and rfci() fits go straight in, and come back as pcalg's matrix", {
  skip_if_not_installed("pcalg")
  utils::data("gmL", "gmG", package = "pcalg", envir = environment())
  sachs <- read.csv(shared_file("data", "sachs", "observational.csv"))
  for (d in list(as.data.frame(gmL$x), sachs, log(sachs))) for (algorithm in c("fci", "rfci")) {
    fit <- pc_fit(d, algorithm = algorithm)
    graph <- causal_graph(fit)
    expect_equal(graph$kind, "pag")
    expect_equal(c(convert_graph(fit, "amat")), c(fit@amat))
    for (other in list(methods::as(fit, "amat"), causal_graph(fit@amat, "pag"), as.data.frame(graph))) {
      expect_setequal(do.call(paste, as.data.frame(causal_graph(other))), do.call(paste, as.data.frame(graph)))
    }
  }
  verdict <- identify_effect(fit, "erk", "akt")
  expect_match(verdict$witness$reason, "akt o-o erk")
  grDevices::pdf(NULL)
  drawn <- plot(verdict)
  grDevices::dev.off()
  expect_equal(sum(lengths(lapply(drawn$edges, `[[`, "circles"))), sum(fit@amat == 1))

  d <- as.data.frame(gmG8$x)
  expect_equal(coef(adjust(d, pc_fit(d, algorithm = "fci"), "V6", "V7")), coef(lm(V7 ~ V6, d))[-1])
  expect_equal(causal_graph(pc_fit(d))$kind, "mpdag")
})

test_that("lingam() gives a DAG, although pcalg tags its matrix as a PAG", {
  set.seed(1)
  x <- runif(2000)
  fit <- peer("pcalg", "lingam")(cbind(x + runif(2000), x))
  for (graph in list(fit, methods::as(fit, "amat"))) expect_equal(as.character(causal_graph(graph)), "kind: dag\n2 -> 1")
})

test_that("a fit of pc() goes in exactly when it stands for a DAG, and otherwise the advice helps", {
  d <- read.csv(shared_file("data", "sachs", "all_conditions.csv"))
  d <- Filter(is.numeric, d)[1:11]
  set.seed(1)
  verdicts <- sapply(c(1e-10, 0.001, 0.05), function(alpha) sapply(list(d, log(d)), function(d) {
    fit <- pc_fit(d, alpha)
    valid <- peer("pcalg", "pdag2dag")(fit@graph)$success
    if (!valid) {
      expect_error(causal_graph(fit), '(->|--).*u2pd = "retry"')
      fit <- pc_fit(d, alpha, u2pd = "retry")
    }
    expect_no_error(causal_graph(fit))
    valid
  }))
  expect_setequal(verdicts, c(TRUE, FALSE))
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
