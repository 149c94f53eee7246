test_that("the methods agree with lm", {
  d <- noisy(30)
  fit <- g_regression(d, CONFOUNDED, "A", "Y", se = "model")
  reference <- lm(Y ~ A + C, d)
  expect_equal(coef(fit), coef(reference)["A"])
  expect_equal(vcov(fit), vcov(reference)["A", "A", drop = FALSE])
  expect_equal(confint(fit), confint(reference, "A"))
  expect_equal(confint(fit, "A", level = 0.8), confint(reference, "A", level = 0.8))
  expect_equal(coef(summary(fit)), coef(summary(reference))["A", , drop = FALSE])
  expect_equal(nobs(fit), 30)
  expect_named(tidy(fit), c("term", "estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high"))
  expect_identical(as.data.frame(fit), generics::tidy(fit))
  expect_equal(glance(fit)[c("nobs", "df")], data.frame(nobs = 30, df = 27))
  expect_output(print(summary(fit)), "Estimand: ")
  expect_error(confint(fit, level = 95), class = "pybridge_query_error")
})

test_that("each term keeps its own degrees of freedom", {
  d <- transform(noisy(), A = rep(c("a", "b", "rare"), c(100, 95, 5)))
  fit <- g_regression(d, "A -> Y", "A", "Y")
  expect_length(unique(fit$df), 2)
  expect_equal(confint(fit, level = 0.9)[, 2], coef(fit) + qt(0.95, fit$df) * fit$std_error)
  expect_equal(glance(fit)$df, min(fit$df))
})

test_that("without errors, they are NA", {
  fit <- g_regression(covariance(cov(D)), CONFOUNDED, "A", "Y", se = NULL)
  expect_identical(c(vcov(fit), confint(fit, level = 0.9), nobs(fit)), rep(NA_real_, 4))
})

test_that("results survive saveRDS and mclapply", {
  graph <- causal_graph(CONFOUNDED)
  results <- list(graph, identify_effect(graph, "A", "Y"), g_regression(D, graph, "A", "Y"))
  path <- tempfile()
  saveRDS(results, path)
  expect_identical(readRDS(path), results)
  skip_on_os("windows")
  d <- noisy()
  fits <- parallel::mclapply(1:2, function(i) g_regression(d, graph, "A", "Y", "bootstrap", draws = 20), mc.cores = 2)
  expect_equal(coef(fits[[1]]), coef(g_regression(d, graph, "A", "Y")))
  expect_false(vcov(fits[[1]]) == vcov(fits[[2]]))
})

test_that("set.seed() and seed make results repeatable", {
  d <- noisy()
  variance <- function(...) vcov(g_regression(d, CONFOUNDED, "A", "Y", se = "bootstrap", draws = 20, ...))
  set.seed(5)
  first <- variance()
  expect_false(first == variance())
  set.seed(5)
  expect_identical(variance(), first)
  expect_identical(variance(seed = 1), variance(seed = 1L))
})

test_that("errors are classed, and speak R", {
  error <- expect_error(g_regression(D, "A -> Y; A <-> Y", "A", "Y"), class = "pybridge_not_identified_error")
  expect_s3_class(error, "pybridge_error")
  expect_setequal(error$witness$nodes, c("A", "Y"))
  expect_no_match(conditionMessage(error), "Traceback|py_last_error|pybridge[.]errors")
  expect_error(g_regression(D, CONFOUNDED, "a", "Y"), "Did you mean 'A'", class = "pybridge_query_error")
  expect_error(g_regression(D, CONFOUNDED, NA, "Y"), "holds NA", class = "pybridge_query_error")
  expect_error(g_regression(D, CONFOUNDED, c("A", "Y"), "Y"), class = "pybridge_query_error")
  expect_error(g_regression(D, CONFOUNDED, c("A", "A"), "Y"), class = "pybridge_query_error")
  expect_error(g_regression(CONFOUNDED, D, "A", "Y"), "order data, graph", class = "pybridge_graph_error")
  typo <- transform(D, A = c(1:7, "x"))
  expect_error(g_regression(typo, CONFOUNDED, "A", "Y"), 'discrete = c("A")', fixed = TRUE)
})

test_that("simulated data have the model's effects", {
  set.seed(1)
  model <- linear_model(random_dag(6, degree = 3))
  edge <- model$coefficients[1, ]
  truth <- true_effect(model, edge$from, edge$to)
  expect_equal(coef(g_regression(covariance(true_covariance(model)), model$graph, edge$from, edge$to)), truth)
  expect_equal(coef(g_regression(sample_data(model, 1e4), model$graph, edge$from, edge$to)), truth, tolerance = 0.1)
})

test_that("each term keeps its own degrees of freedom", {
  set.seed(1)
  d <- data.frame(A = rep(c("a", "b", "c"), c(100, 100, 3)), Y = rnorm(203))
  fit <- suppressWarnings(g_regression(d, "A -> Y", "A", "Y"))
  expect_gt(fit$df[1], 10 * fit$df[2])
  for (level in c(0.95, 0.8)) {
    upper <- coef(fit) + qt((1 + level) / 2, fit$df) * fit$std_error
    expect_equal(confint(fit, level = level)[, 2], upper)
    expect_equal(tidy(fit, conf.level = level)$conf.high, unname(upper))
  }
  expect_equal(coef(summary(fit))[, "Pr(>|t|)"], 2 * pt(-abs(coef(fit) / fit$std_error), fit$df))
  expect_equal(glance(fit)$df, fit$df[2])
})
