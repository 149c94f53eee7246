study <- function() {
  skip_if_not_installed("Matrix")
  network <- random_network(600, seed = 1)
  set.seed(1)
  units <- data.frame(id = paste0("u", 1:600), A = rbinom(600, 1, 0.5))
  units$Y <- auto_logistic(network, units$A - 1, 0.3)
  list(units = units, network = network, ends = Matrix::which(Matrix::triu(network) != 0, arr.ind = TRUE))
}

fit_on <- function(data, network, ...) auto_g(data, network, "A", "Y", allocation = 0.7, baseline = 0.3, seed = 1, ...)

test_that("a formula's fit is glm()'s, with its fitted values and residuals", {
  s <- study()
  fit <- fit_on(s$units, s$network, unit = "id", models = Y ~ A * nb(A) + nb(Y))
  sums <- function(x) as.vector(s$network %*% x)
  reference <- glm(Y ~ A * sums(A) + sums(Y), binomial, s$units)
  expect_equal(sort(fit$coefficients$estimate), sort(unname(coef(reference))), tolerance = 1e-6)
  expect_equal(fitted(fit), setNames(fitted(reference), s$units$id), tolerance = 1e-6)
  expect_equal(unname(residuals(fit)), unname(residuals(reference, "response")), tolerance = 1e-6)
  expect_equal(fit$check$observed[1], mean(s$units$Y[sums(s$units$A) == 0]), tolerance = 1e-6)
})

test_that("shares for arms are a list or a named vector, and other names mean nothing", {
  s <- study()
  run <- function(treatment, ...) auto_g(s$units, s$network, treatment, "Y", seed = 1, ...)
  s$units$arm <- factor(sample(c("none", "cash", "food"), 600, TRUE), c("none", "cash", "food"))
  shares <- run("arm", allocation = list(cash = 0.3, food = 0.2))
  expect_equal(coef(run("arm", allocation = c(cash = 0.3, food = 0.2))), coef(shares))
  expect_contains(names(coef(shares)), "direct: food")
  expect_error(run("arm", allocation = c(cahs = 0.3)), "cahs", class = "pybridge_data_error")
  expect_equal(unique(tidy(run("A", allocation = quantile(0:1, c(0.25, 0.5))))$allocation), c(0.25, 0.5))
})

test_that("target() gives ids and a picture", {
  s <- study()
  s$units$need <- rnorm(600)
  s$units$Z <- s$units$A * s$units$need + rnorm(600, sd = 0.1)
  fit <- target(s$units, s$network, "A", "Z", 5, covariates = "need", unit = "id")
  expect_setequal(fit$chosen, s$units$id[order(-s$units$need)[1:5]])
  expect_equal(tidy(fit)$term, c("mean", "gain"))
  expect_contains(drawn(plot(fit)), fit$chosen)
  expect_setequal(target(s$units, s$ends, "A", "Z", 3, "min", "need")$chosen, order(s$units$need)[1:3])
})

test_that("a unit graph, a curve and its picture", {
  s <- study()
  graph <- c("A -> M; nb(A) -> M; M -- nb(M)", "M -> Y; nb(A) -> Y; A <-> Y")
  fit <- auto_g(mediator_study(s$network), s$network, "A", "Y", graph = graph, allocation = c(0.3, 0.5), baseline = 0.4)
  expect_named(coef(fit), c("mean", "direct", "spillover", "total", "overall"))
  expect_equal(tidy(fit)[c("allocation", "conf.low")], as.data.frame(fit$curve)[c("allocation", "conf.low")],
    ignore_attr = TRUE
  )
  expect_equal(rownames(confint(fit, level = 0.9)), names(coef(fit)))
  expect_output(print(fit), "spillover at 0.5")
  expect_contains(drawn(plot(fit)), c("spillover", "allocation"))
  expect_false("mean" %in% drawn(plot(fit, terms = "direct")))
  expect_error(fit_on(s$units, s$network, graph = "A -> Y; A <-> Y"), class = "pybridge_not_identified_error")
})

test_that("forked workers run the sampler after the parent has run it on threads", {
  skip_on_os("windows")
  skip_if_not_installed("Matrix")
  network <- random_network(2500, seed = 1)
  units <- mediator_study(network, seed = 1)
  run <- function(i) coef(fit_on(units, network, threads = 2))
  expected <- run()
  expect_equal(parallel::mclapply(1:2, run, mc.cores = 2), list(expected, expected))
})

test_that("an error holds its remedy, as R spells it", {
  s <- study()
  s$units$Y[1] <- NA
  error <- expect_error(fit_on(s$units, s$network), 'missing = "drop"')
  expect_equal(error$remedy, list(list(keyword = "missing", value = "drop", code = 'missing = "drop"')))
  expect_error(fit_on(s$units, s$network, se = "none"), "'bootstrap', NULL")
})
