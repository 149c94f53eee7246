test_that("linear mediation is the product of lm's coefficients", {
  fit <- mediation(mtcars, "am -> wt -> mpg; am -> mpg", "am", "mpg", "wt", method = "parametric")
  outcome <- coef(lm(mpg ~ am + wt, mtcars))
  indirect <- coef(lm(wt ~ am, mtcars))[["am"]] * outcome[["wt"]]
  expect_equal(coef(fit), c(total = outcome[["am"]] + indirect, direct = outcome[["am"]], indirect = indirect))
  expect_equal(fit$proportion_mediated$estimate, indirect / (outcome[["am"]] + indirect))
  expect_output(print(fit), "Proportion mediated")
  pdf(NULL)
  on.exit(dev.off())
  expect_identical(plot(fit), fit)
})

test_that("a refusal names the mediators to add, in R's spelling", {
  graph <- "am -> hp -> wt -> mpg; hp -> mpg"
  expect_error(mediation(mtcars, graph, "am", "mpg", "wt"), 'mediators = c("wt", "hp")', fixed = TRUE)
})

test_that("treatments in sequence bring a table and plots of their visits", {
  set.seed(1)
  d <- data.frame(A1 = rbinom(1500, 1, 0.5))
  d$L <- d$A1 + rnorm(1500)
  d$A2 <- rbinom(1500, 1, plogis(d$L - 0.5))
  d$Y <- d$L^2 + d$A2 + rnorm(1500)
  always <- list(list(A1 = 1, A2 = 1), list(A1 = 0, A2 = 0))
  fit <- estimate_effect(d, "A1 -> L -> A2 -> Y; L -> Y", c("A1", "A2"), "Y", always)
  expect_lt(abs(coef(fit)[[1]] - 2), 3 * sqrt(vcov(fit)[[1]]))
  expect_equal(fit$visits$visit, c("A1", "A2"))
  pdf(NULL)
  on.exit(dev.off())
  expect_identical(plot(fit, "overlap"), fit)
  expect_identical(plot(fit, "balance"), fit)
})
