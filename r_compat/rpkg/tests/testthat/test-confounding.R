TRIAL <- "Z -> X -> Y; X <-> Y"

test_that("a no names its ways on, as text and as data", {
  verdict <- identify_effect(TRIAL, "X", "Y")
  expect_output(print(verdict), "Z is an instrument: instrumental()", fixed = TRUE)
  expect_equal(vapply(verdict$next_steps, `[[`, "", "kind"), c("instrument", "bounds", "measure"))
  for (step in verdict$next_steps) expect_true(step[["function"]] %in% getNamespaceExports("pybridge"))
  error <- tryCatch(estimate_effect(data.frame(Z = 0:1, X = 0:1, Y = 0:1), TRIAL, "X", "Y"), error = identity)
  expect_equal(error$next_steps[[1]]$nodes, "Z")
  found <- instruments(paste(TRIAL, "; W -> X; W <- C -> Y"), "X", "Y")
  expect_equal(found$instrument, c("W", "Z"))
  expect_equal(found$given, list("C", character()))
  expect_equal(nrow(instruments("X -> Y", "X", "Y")), 0)
})

test_that("an Anderson-Rubin set in two pieces survives saving, other levels and plots", {
  set.seed(1)
  d <- data.frame(Z = rnorm(60), U = rnorm(60))
  d <- transform(d, X = 0.1 * Z + U, Y = Z + U + rnorm(60))
  expect_warning(fit <- instrumental(d, TRIAL, "X", "Y", se = "model"), "in pieces")
  fit <- unserialize(serialize(fit, NULL))
  expect_equal(as.vector(confint(fit)), c(-Inf, Inf))
  expect_length(fit$diagnostics$anderson_rubin, 2)
  for (end in confint(fit, level = 0.1)) expect_equal(coef(summary(lm(Y - end * X ~ Z, d)))["Z", 4], 0.9)
  expect_true("X" %in% drawn(plot(fit)))
})

test_that("the vitamin A trial has Balke and Pearl's bounds", {
  d <- data.frame(Z = c(0, 0, 1, 1, 1, 1), X = c(0, 0, 0, 0, 1, 1), Y = 0:1, n = c(74, 11514, 34, 2385, 12, 9663))
  found <- bounds(d, TRIAL, "X", "Y", weights = "n", weight_type = "frequency")
  expect_equal(round(c(found$lower, found$upper), 4), c(-0.1946, 0.0054))
  expect_lt(confint(found, level = 0.99)[1], tidy(found)$conf.low)
  expect_output(print(found), "sharp")
  expect_true("X: 1 vs 0" %in% drawn(plot(found)))
  expect_equal(with(bounds(mtcars, "am -> mpg; am <-> mpg", "am", "mpg", outcome_range = c(0, 40)), upper - lower), 40)
  expect_equal(tidy(bounds(mtcars, "am -> vs", "am", "vs"))$conf.low, confint(estimate_effect(mtcars, "am -> vs", "am", "vs"))[1])
})

test_that("the robustness value follows from lm's t statistic", {
  d <- noisy()
  found <- sensitivity(d, CONFOUNDED, "A", "Y", "C", times = c(0.1, 0.2), se = "model")
  f <- coef(summary(lm(Y ~ A + C, d)))["A", 3] / sqrt(197)
  expect_equal(found$robustness_value, (sqrt(f^4 + 4 * f^2) - f^2) / 2)
  expect_equal(tidy(found)$times, c(0.1, 0.2))
  expect_true(any(startsWith(drawn(plot(found)), "0.1 x C")))
  expect_true("0" %in% drawn(plot(sensitivity(d, CONFOUNDED, "A", "Y"))))
})

test_that("bounds and sensitivity answer the usual generics", {
  found <- bounds(mtcars, "am -> vs; am <-> vs", "am", "vs")
  expect_equal(as.data.frame(found), tidy(found))
  expect_equal(glance(found)[c("sharp", "nobs")], data.frame(sharp = TRUE, nobs = 32))
  expect_output(print(summary(found)), "sharp")
  found <- sensitivity(noisy(), CONFOUNDED, "A", "Y")
  expect_equal(unlist(glance(found)[c("e_value", "conf.low")]), c(e_value = found$e_value, conf.low = found$conf_low))
})

test_that("a table prints how its columns were read", {
  d <- transform(mtcars, vs = ifelse(vs == 1, "straight", "V"))
  expect_output(print(total_effects(d, "wt -> vs")), "probability of vs")
})

test_that("a weight of 0 in an edge list is reported", {
  expect_warning(causal_graph(data.frame(from = c("A", "C"), to = "Y", weight = c(0.4, 0))), "'weight' is 0")
})
