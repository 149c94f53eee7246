# Any chart of pybridge/plotting/charts.py, as a ggplot.

#' A result as a ggplot
#'
#' `ggplot2::autoplot()` draws what [plot()][plot.pybridge_estimate] draws, as a ggplot to which you can add
#' titles, themes and layers.
#'
#' @param object An [estimate][pybridge_estimate] or any other result that has a plot, a [causal_graph()], or the
#'   result of [identify_effect()].
#' @inheritParams plot.pybridge_estimate
#' @inheritParams plot.causal_graph
#' @param ... Ignored.
#' @return A ggplot.
#' @examples
#' if (requireNamespace("ggplot2", quietly = TRUE)) {
#'   graph <- causal_graph("cyl -> wt; cyl -> mpg; wt -> mpg")
#'   print(ggplot2::autoplot(graph, "wt", "mpg"))
#'   ggplot2::autoplot(g_regression(mtcars, graph, c("cyl", "wt"), "mpg")) + ggplot2::ggtitle("Mileage")
#' }
#' @exportS3Method ggplot2::autoplot
autoplot.pybridge_estimate <- function(object, terms = NULL, ...) chart_ggplot(chart_of(fields_of(object), terms))

#' @exportS3Method ggplot2::autoplot
autoplot.pybridge_result <- autoplot.pybridge_estimate

#' @exportS3Method ggplot2::autoplot
autoplot.pybridge_table <- autoplot.pybridge_estimate

# Facets share one scale, so each panel's categories get a stretch of it to themselves.
CATEGORY_STRETCH <- 1e9

chart_ggplot <- function(chart) {
  panels <- chart$panels
  axes <- lapply(c(x = "x", y = "y"), function(name) placed_axes(panels, name))
  labels <- lapply(axes, function(each) vapply(each, `[[`, "", "label"))
  distinct <- lapply(labels, function(label) unique(label[nzchar(label)]))
  shared <- lengths(distinct) <= 1
  titles <- do.call(paste, c(list(vapply(panels, `[[`, "", "title")), unname(rev(labels[!shared])), sep = "\n"))
  titles <- gsub("^\n+|\n+$|\n(?=\n)", "", titles, perl = TRUE)
  geoms <- lapply(seq_along(panels), function(i) panel_geoms(panels[[i]]$layers, axes$x[[i]], axes$y[[i]], i))
  layers <- unlist(lapply(panels, `[[`, "layers"), recursive = FALSE)
  keyed <- Filter(function(layer) nzchar(layer$legend) && length(layer[["colors"]]) < 2, layers)
  keys <- stats::setNames(vapply(keyed, solid_color, ""), vapply(keyed, `[[`, "", "legend"))
  keys <- keys[!duplicated(names(keys))]
  gradient <- Find(function(layer) length(layer[["colors"]]) > 1, layers)
  ggplot2::ggplot() + geoms + list(
    axis_scale(axes$x, ggplot2::scale_x_continuous), axis_scale(axes$y, ggplot2::scale_y_continuous),
    if (length(keys)) ggplot2::scale_colour_manual(NULL, values = keys, limits = names(keys)),
    if (length(gradient)) {
      ggplot2::scale_fill_gradientn(gradient$legend, colours = gradient$colors, limits = gradient$limits)
    },
    if (length(panels) > 1) ggplot2::facet_wrap("panel", scales = "free", labeller = function(i) list(titles[i$panel])),
    ggplot2::labs(
      x = if (length(distinct$x) == 1) distinct$x, y = if (length(distinct$y) == 1) distinct$y,
      title = if (length(panels) == 1 && nzchar(titles)) titles
    ),
    ggplot2::theme_minimal(),
    ggplot2::theme(panel.grid.minor = ggplot2::element_blank(), legend.position = if (length(gradient)) "right" else "top"),
    if (length(axes$x[[1]]$categories)) ggplot2::theme(axis.text.x = ggplot2::element_text(angle = 90, hjust = 1))
  )
}

solid_color <- function(layer) if (layer$kind == "tiles") layer$colors[1] else layer$color

# Each panel's axis, with `place()` for its coordinates. Categories run rightwards or downwards.
placed_axes <- function(panels, name) {
  is_log <- all(vapply(panels, function(panel) panel[[name]]$log, NA))
  lapply(seq_along(panels), function(i) {
    axis <- panels[[i]][[name]]
    axis$log <- is_log
    axis$categories <- as.character(axis$categories)
    axis$place <- function(at) {
      at <- as.double(unlist(at))
      if (is_log) at[which(at <= 0)] <- -Inf
      if (!length(axis$categories)) return(at)
      (length(panels) > 1) * i * CATEGORY_STRETCH + if (name == "y") length(axis$categories) - at else at + 1
    }
    axis
  })
}

axis_scale <- function(axes, scale) {
  if (!any(vapply(axes, `[[`, NA, "visible"))) return(scale(breaks = NULL))
  if (axes[[1]]$log) {
    to_the_edge <- function(x) log10(pmax(x, 0))
    return(scale(transform = scales::new_transform("log", to_the_edge, function(x) 10^x, breaks = scales::breaks_log())))
  }
  at <- unlist(lapply(axes, function(axis) axis$place(seq_along(axis$categories) - 1)))
  if (!length(at)) return(scale())
  names <- unlist(lapply(axes, `[[`, "categories"))
  scale(
    breaks = function(limits) if (any(inside <- at >= limits[1] & at <= limits[2])) at[inside] else pretty(limits),
    labels = function(breaks) ifelse(breaks %in% at, names[match(breaks, at)], breaks),
    expand = ggplot2::expansion(if (all(lengths(lapply(axes, `[[`, "categories")))) 0 else 0.05)
  )
}

# aes() for columns given by name. NULL is left out.
mapped <- function(...) do.call(ggplot2::aes, lapply(Filter(length, list(...)), as.name))

panel_geoms <- function(layers, x, y, panel) {
  room <- function(axis, name) {
    if (!length(axis$categories)) return(NULL)
    ends <- data.frame(at = axis$place(c(0, length(axis$categories)) - 0.5), panel)
    ggplot2::geom_blank(do.call(mapped, stats::setNames(list("at"), name)), ends)
  }
  is_rule <- vapply(layers, function(layer) layer$kind == "rules", NA)
  c(room(x, "x"), room(y, "y"), unlist(lapply(layers[order(!is_rule)], layer_geoms, x, y, panel)))
}

layer_geoms <- function(layer, x, y, panel) {
  is_gradient <- length(layer[["colors"]]) > 1
  is_keyed <- nzchar(layer$legend) && !is_gradient
  geom <- function(draw, columns, ..., as_area = FALSE) {
    columns <- Filter(length, columns)
    if (!length(columns)) return(NULL)
    mapping <- c(stats::setNames(as.list(names(columns)), names(columns)), colour = if (is_keyed) "legend")
    paint <- list(colour = if (!is_keyed) solid_color(layer), alpha = layer[["opacity"]])
    if (as_area) paint <- c(paint, linetype = 0, fill = if (!is_gradient) solid_color(layer))
    data <- data.frame(columns, panel, legend = layer$legend)
    do.call(draw, c(list(do.call(mapped, mapping), data, na.rm = TRUE, ...), Filter(length, paint)))
  }
  if (layer$kind == "tiles") {
    cells <- which(!is.na(layer$values), arr.ind = TRUE)
    fill <- if (is_gradient) pmin(pmax(layer$values[cells], layer$limits[1]), layer$limits[2])
    columns <- list(x = x$place(cells[, 2] - 1), y = y$place(cells[, 1] - 1), fill = fill)
    return(geom(ggplot2::geom_tile, columns, width = 1, height = 1, as_area = TRUE))
  }
  at <- list(x = x$place(layer[["x"]]), y = y$place(layer[["y"]]))
  to <- list(x = x$place(layer$x2), y = y$place(layer$y2))
  size <- layer$size
  switch(layer$kind,
    points = geom(ggplot2::geom_point, at, size = 2 * size, shape = symbol(layer)),
    line = geom(ggplot2::geom_path, at, linewidth = 0.7 * size),
    segments = geom(ggplot2::geom_segment, c(at, list(xend = to$x, yend = to$y)), linewidth = 0.7 * size),
    bars = geom(ggplot2::geom_rect, list(xmin = at$x, xmax = to$x, ymin = at$y, ymax = to$y), as_area = TRUE),
    band = geom(ggplot2::geom_ribbon, list(x = at$x, ymin = at$y, ymax = to$y), as_area = TRUE),
    labels = geom(ggplot2::geom_text, c(at, list(label = as.character(layer$text))), size = 3.5 * size),
    rules = c(
      geom(ggplot2::geom_vline, list(xintercept = at$x), linewidth = 0.4 * size),
      geom(ggplot2::geom_hline, list(yintercept = at$y), linewidth = 0.4 * size)
    )
  )
}
