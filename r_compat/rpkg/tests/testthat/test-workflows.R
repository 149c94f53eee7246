arms <- function() transform(noisy(), A = factor(A > 0, labels = c("control", "drug")), B = Y > 0)

test_that("tables have broom's names, and answer to Python's", {
  fit <- estimate_effect(arms(), CONFOUNDED, "A", "Y")
  checked <- check_graph(noisy(), "C -> A -> Y")
  for (table in list(fit$table, fit$means, checked, total_effects(noisy(), CONFOUNDED), tidy(checked))) {
    expect_true(any(c("std.error", "p.value") %in% names(table)))
    expect_false(any(names(BROOM_NAMES) %in% names(table)))
  }
  errors <- fit$means$std.error
  expect_length(errors, 2)
  for (old in list(fit$means$std_error, fit$means[["std_error"]], fit$means[, "std_error"], fit$means["std_error"][[1]])) {
    expect_identical(old, errors)
  }
  expect_identical(fit$means[2, ]$std_error, errors[2])
  expect_identical(class(tidy(fit)), "data.frame")
  file <- tempfile(fileext = ".csv")
  writeLines(c("gene,p_value", "a,0.1"), file)
  expect_named(read_data(file), c("gene", "p_value"))
})

test_that("modelsummary shows terms, estimates and intervals as they are", {
  skip_if_not_installed("modelsummary")
  fit <- g_regression(arms(), CONFOUNDED, "A", "Y")
  table <- modelsummary::modelsummary(fit, "data.frame", statistic = "{conf.low}", conf_level = 0.9, fmt = 6)
  expect_equal(table$term[1], "A (drug vs control)")
  expect_equal(as.double(table[1:2, 4]), unname(c(coef(fit), confint(fit, level = 0.9)[1])), tolerance = 1e-5)
  expect_contains(table$term, "Num.Obs.")
})

test_that("autoplot() holds the result's numbers and names", {
  skip_if_not_installed("ggplot2", "3.5")
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  built <- function(plot) {
    expect_no_warning(print(plot))
    ggplot2::ggplot_build(plot)
  }
  column <- function(built, name) unlist(lapply(built$data, `[[`, name))
  fit <- g_regression(noisy(), CONFOUNDED, c("C", "A"), "Y")
  forest <- built(ggplot2::autoplot(fit))
  expect_contains(column(forest, "xend"), tidy(fit)$conf.high)
  points <- Find(function(layer) "shape" %in% names(layer), forest$data)
  axis <- forest$layout$panel_params[[1]]$y
  expect_equal(axis$get_labels()[match(points$y, axis$get_breaks())], names(coef(fit))[match(points$x, coef(fit))])
  ratio <- estimate_effect(arms(), "C -> A; C -> B; A -> B", "A", "B", scale = "ratio")
  expect_contains(column(built(ggplot2::autoplot(ratio)), "xend"), log10(tidy(ratio)$conf.high))
  expect_contains(column(built(ggplot2::autoplot(total_effects(noisy(), CONFOUNDED))), "label"), "2")
  for (x in list(causal_graph("C o-> A; A <-> Y"), identify_effect("C -> A -> Y; A <-> Y", "A", "Y"))) {
    expect_setequal(column(built(ggplot2::autoplot(x)), "label"), c("C", "A", "Y"))
  }
})

test_that("a list of estimates is one plot, and other lists are plotted as ever", {
  fit <- g_regression(noisy(), CONFOUNDED, "A", "Y")
  expect_match(drawn(plot(list(first = fit, second = fit))), "second", all = FALSE)
  expect_contains(drawn(plot(list(x = 1:3, y = 1:3), main = "plain")), "plain")
})

test_that("formulas on logicals and factors give what lm() gives", {
  d <- transform(noisy(), A = A > 0, f = factor(c(1, 2, 10, 2), c(1, 2, 5, 10)))
  for (model in c(Y ~ A / C + f, Y ~ 0 + A + C + I(f == 2), Y ~ A * splines::ns(C, 3) + A:as.numeric(f))) {
    means <- sapply(c(FALSE, TRUE), function(a) mean(predict(lm(model, d), replace(d, "A", a))))
    fit <- suppressWarnings(estimate_effect(d, c(CONFOUNDED, "f -> Y"), "A", "Y", models = model))
    expect_equal(unname(coef(fit)), diff(means))
  }
  expect_error(estimate_effect(d, CONFOUNDED, "A", "Y", models = Y ~ .), "Name the variables")
})
