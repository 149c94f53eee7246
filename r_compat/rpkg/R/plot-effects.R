INK <- "#0072B2"
GREY <- "#BBBBBB"

#' Draw effects
#'
#' An estimate or a table of possible effects gives a forest plot, an estimate with several allocations gives
#' their curves, and a table of total effects gives a heat map. Intervals and bands are at 95%.
#'
#' @param x An [estimate][pybridge_estimate], or the result of [possible_effects()] or [total_effects()].
#' @param terms The terms to draw. By default, all.
#' @param ... Passed to `title()`, such as `main`.
#' @return `x`, invisibly.
#' @examples
#' graph <- causal_graph("cyl -> wt; cyl -> mpg; wt -> mpg")
#' plot(g_regression(mtcars, graph, c("cyl", "wt"), "mpg"))
#' plot(possible_effects(mtcars, cpdag(graph), "wt", "mpg"))
#' plot(total_effects(mtcars, graph))
#' @export
plot.pybridge_estimate <- function(x, terms = NULL, ...) {
  several <- length(unique(x$curve$allocation)) > 1
  table <- if (several) x$curve else x$table
  if (!all(terms %in% table$term)) abort("QueryError", "`terms` must be among ", quoted(unique(table$term)), ".")
  if (length(terms)) table <- table[table$term %in% terms, ]
  effect <- paste(toString(x$treatment), "on", x$outcome)
  if (several) {
    draw_curves(table, effect, ...)
  } else {
    measure <- c(difference = "Effect of", ratio = "Ratio of means for", odds_ratio = "Odds ratio for")[[x$scale]]
    draw_forest(table$term, list(table), paste(measure, effect), x$scale != "difference", ...)
  }
  invisible(x)
}

#' @rdname plot.pybridge_estimate
#' @export
plot.pybridge_possible_effects <- function(x, ...) {
  about <- attr(x, "about")
  count <- length(about$terms)
  if (!nrow(x) || ncol(x) != 2 * count + 1) abort("QueryError", "Plot rows of possible_effects() with all columns.")
  series <- lapply(seq_len(count), function(k) call_python("inference", values = x[[k]], errors = x[[count + k]]))
  assumes <- x[[ncol(x)]]
  title <- paste("Possible effects of", toString(about$terms), "on", about$outcome)
  assumes[!nzchar(assumes)] <- "no assumption"
  draw_forest(assumes, stats::setNames(series, about$terms), title, FALSE, ...)
  invisible(x)
}

# Lines of margin that these labels need.
lines_for <- function(labels, cex = 1) max(graphics::strwidth(labels, "inches", cex = cex)) / graphics::par("csi")

# Labels shrink until they take at most 40% of the figure's width, and `count` lines of them fit its height.
label_size <- function(labels, count) {
  lines <- graphics::par("fin") / graphics::par("csi")
  min(1, 0.4 * lines[1] / lines_for(labels), max(lines[2] - 7, 2) / count)
}

draw_forest <- function(rows, series, xlab, is_ratio, ...) {
  shorten <- function(lines) if (length(lines) > 4) c(lines[1:3], "...") else lines
  wrapped <- lapply(strwrap(rows, 40, simplify = FALSE), shorten)
  labels <- vapply(wrapped, paste, "", collapse = "\n")
  size <- label_size(labels, max(lengths(wrapped)) * length(rows))
  before <- graphics::par(mar = c(4.5, lines_for(labels, size) + 1.5, 3, 1))
  on.exit(graphics::par(before))
  none <- as.numeric(is_ratio)
  limits <- range(none, unlist(lapply(series, `[`, c("estimate", "conf_low", "conf_high"))), finite = TRUE)
  graphics::plot.new()
  graphics::plot.window(limits, c(length(rows) + 0.5, 0.5), log = if (is_ratio) "x" else "")
  graphics::abline(v = none, col = GREY)
  colors <- if (length(series) == 1) INK else grDevices::hcl.colors(length(series), "Dark 3")
  shapes <- rep_len(c(16, 15, 17, 18), length(series))
  for (k in seq_along(series)) {
    y <- seq_along(rows) + 0.6 * ((k - 0.5) / length(series) - 0.5)
    graphics::segments(series[[k]]$conf_low, y, series[[k]]$conf_high, y, col = colors[k], lwd = 2)
    graphics::points(series[[k]]$estimate, y, col = colors[k], pch = shapes[k])
  }
  graphics::axis(1)
  graphics::mtext(labels, 2, line = 0.5, at = seq_along(rows), las = 1, cex = size * graphics::par("cex"))
  if (length(series) > 1) legend_above(names(series), col = colors, pch = shapes)
  add_titles(list(xlab = xlab), ...)
}

legend_above <- function(labels, ...) {
  graphics::legend("bottomright", labels, inset = c(0, 1), xpd = NA, horiz = TRUE, bty = "n", cex = 0.9, ...)
}

add_titles <- function(defaults, ...) do.call(graphics::title, utils::modifyList(defaults, list(...)), quote = TRUE)

draw_curves <- function(table, effect, ...) {
  terms <- unique(table$term)
  panels <- if (length(terms) > 1) list(mfrow = rev(grDevices::n2mfrow(length(terms))))
  before <- graphics::par(c(panels, list(mar = c(4, 4.5, 3, 1))))
  on.exit(graphics::par(before))
  for (term in terms) {
    rows <- table[table$term == term, ]
    rows <- rows[order(rows$allocation), ]
    zero <- if (term != "mean") 0
    graphics::plot.new()
    band <- list(x = c(rows$allocation, rev(rows$allocation)), y = c(rows$conf_low, rev(rows$conf_high)))
    graphics::plot.window(range(band$x), range(zero, rows$estimate, band$y, finite = TRUE))
    graphics::polygon(band, col = grDevices::adjustcolor(INK, 0.2), border = NA)
    graphics::abline(h = zero, col = GREY)
    graphics::lines(rows$allocation, rows$estimate, type = "o", col = INK, pch = 16, lwd = 2)
    graphics::axis(1)
    graphics::axis(2, las = 1)
    add_titles(list(main = term, xlab = "allocation", ylab = effect), ...)
  }
}

#' @rdname plot.pybridge_estimate
#' @export
plot.pybridge_total_effects <- function(x, ...) {
  if (!nrow(x) || !all(c("treatment", "outcome", "estimate") %in% names(x))) {
    abort("QueryError", "Plot rows of total_effects() with the columns treatment, outcome and estimate.")
  }
  causes <- if (is.null(x[["term"]])) x$treatment else x$term
  rows <- unique(causes)
  columns <- intersect(c(x$treatment, x$outcome), x$outcome)
  cells <- cbind(match(x$outcome, columns), match(causes, rows))

  # A few huge effects would bleach the rest, so the scale ends at a high quantile.
  drawn <- which(x$estimate != 0)
  limit <- if (length(drawn)) stats::quantile(abs(x$estimate[drawn]), 0.95, type = 1, names = FALSE) else 1
  palette <- grDevices::colorRampPalette(c("#2166AC", "#92C5DE", "#F7F7F7", "#F4A582", "#B2182B"))(101)
  shade <- matrix(NA_real_, length(columns), length(rows))
  shade[cells] <- ifelse(is.na(x$estimate), 102, 51 + round(50 * pmax(pmin(x$estimate / limit, 1), -1)))

  size <- label_size(c(rows, columns), 1.3 * max(dim(shade)))
  margins <- c(lines_for(columns, size), lines_for(rows, size)) + 2.5
  before <- graphics::par(mar = c(margins, 3, 6))
  on.exit(graphics::par(before))
  graphics::image(0:length(columns) + 0.5, 0:length(rows) + 0.5, shade,
    col = c(palette, GREY), breaks = 0:102 + 0.5, ylim = c(length(rows), 0) + 0.5, axes = FALSE, ann = FALSE,
    useRaster = length(shade) > 1e4
  )
  graphics::box(col = GREY)
  graphics::mtext(columns, 1, line = 0.4, at = seq_along(columns), las = 2, cex = size * graphics::par("cex"))
  graphics::mtext(rows, 2, line = 0.4, at = seq_along(rows), las = 1, cex = size * graphics::par("cex"))
  graphics::title(xlab = "outcome", line = margins[1] - 1.3)
  graphics::title(ylab = "treatment", line = margins[2] - 1.3)
  if (max(dim(shade)) <= 16 && length(drawn)) {
    values <- x$estimate[drawn]
    ink <- ifelse(abs(values) > 0.75 * limit, "white", "black")
    graphics::text(cells[drawn, 1], cells[drawn, 2], signif(values, 2), cex = 0.65, col = ink)
  }
  steps <- c(101, 76, 51, 26, 1)
  graphics::legend("left", legend = signif(limit * (steps - 51) / 50, 2), fill = palette[steps], title = "effect",
    inset = c(1.01, 0), xpd = NA, bty = "n", cex = 0.9
  )
  if (anyNA(x$estimate)) legend_above("not identified", fill = GREY)
  graphics::title(...)
  invisible(x)
}
