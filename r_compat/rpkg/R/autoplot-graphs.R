# A graph's layout, from pybridge/plotting/layout/picture.py, as a ggplot.

#' @rdname autoplot.pybridge_estimate
#' @exportS3Method ggplot2::autoplot
autoplot.causal_graph <- function(object, treatment = NULL, outcome = NULL, given = NULL, witness = TRUE,
                                  direction = "down", ...) {
  picture <- forward("layout", graph = encode_graph(object), except = c("object", "..."))
  size <- c(picture$width, picture$height)
  spare <- pmax(c(30, 20) - size, 0) / 2 # so that a small graph is not blown up
  ggplot2::ggplot() + edge_geoms(picture$edges) + node_geoms(picture$nodes) + key_scales(picture$legend) +
    ggplot2::scale_linetype_identity() + ggplot2::scale_linewidth_identity() +
    ggplot2::coord_fixed(xlim = c(-spare[1], size[1] + spare[1]), ylim = c(-spare[2], size[2] + spare[2]), expand = FALSE) +
    ggplot2::theme_void() + ggplot2::theme(legend.position = "bottom", legend.box = "vertical")
}

#' @exportS3Method ggplot2::autoplot
autoplot.pybridge_identification <- function(object, ...) {
  graph <- causal_graph(object$graph)
  if (length(graph$hidden)) graph <- project(graph)
  autoplot.causal_graph(graph, object$treatment, object$outcome, object$given, ...)
}

# One table of the points of all `items`, with each item's style.
styled_points <- function(items, styles = items) {
  counts <- lengths(lapply(items, `[[`, "x"))
  pick <- function(from, name) unlist(lapply(from, `[[`, name))
  data.frame(
    x = pick(items, "x"), y = pick(items, "y"), item = rep(seq_along(items), counts),
    color = rep(pick(styles, "color"), counts), line = rep(vapply(styles, line_type, ""), counts),
    weight = rep(0.5 * pick(styles, "line_width"), counts)
  )
}

edge_geoms <- function(edges) {
  tips <- function(name, fill) {
    each <- lapply(edges, `[[`, name)
    if (!sum(lengths(each))) return(NULL)
    points <- styled_points(unlist(each, recursive = FALSE), rep(edges, lengths(each)))
    mapping <- mapped(x = "x", y = "y", group = "item", colour = "color", fill = if (is.null(fill)) "color")
    do.call(ggplot2::geom_polygon, c(list(mapping, points, linewidth = 0.4, show.legend = FALSE), fill = fill))
  }
  if (!length(edges)) return(NULL)
  mapping <- mapped(x = "x", y = "y", group = "item", colour = "color", linetype = "line", linewidth = "weight")
  lines <- ggplot2::geom_path(mapping, styled_points(edges), show.legend = c(colour = TRUE, fill = FALSE))
  list(lines, tips("heads", NULL), tips("circles", "white"))
}

node_geoms <- function(nodes) {
  if (!length(nodes)) return(NULL)
  boxes <- styled_points(nodes)
  for (name in c("width", "height", "fill", "label")) boxes[[name]] <- unlist(lapply(nodes, `[[`, name))
  box <- mapped(
    x = "x", y = "y", width = "width", height = "height", fill = "fill", colour = "color", linetype = "line",
    linewidth = "weight"
  )
  text <- mapped(x = "x", y = "y", label = "label")
  list(
    ggplot2::geom_tile(box, boxes, show.legend = c(fill = TRUE, colour = FALSE)),
    ggplot2::layer(fitted_text(), "identity", boxes, text, "identity", show.legend = FALSE)
  )
}

# The layout's unit is the font size, which is known only once the panel is drawn.
fitted_text <- function() {
  draw <- function(data, panel_params, coord) {
    data$size <- grid::convertWidth(grid::unit(1, "npc"), "mm", TRUE) / diff(panel_params$x.range)
    ggplot2::GeomText$draw_panel(data, panel_params, coord)
  }
  ggplot2::ggproto(NULL, ggplot2::GeomText, draw_panel = function(data, panel_params, coord) {
    grid::delayGrob(draw(data, panel_params, coord), environment())
  })
}

key_scales <- function(entries) {
  is_box <- vapply(entries, function(entry) !is.null(entry$fill), NA)
  scale <- function(identity, entries, field) {
    pick <- function(name) vapply(entries, `[[`, "", name)
    look <- list(linetype = vapply(entries, line_type, ""), colour = pick("color"))
    guide <- if (length(entries)) ggplot2::guide_legend(override.aes = look) else "none"
    identity(NULL, limits = function(used) union(pick(field), used), breaks = pick(field), labels = pick("label"), guide = guide)
  }
  boxes <- entries[is_box][!duplicated(lapply(entries[is_box], `[[`, "fill"))]
  lines <- entries[!is_box][!duplicated(lapply(entries[!is_box], `[[`, "color"))]
  list(scale(ggplot2::scale_fill_identity, boxes, "fill"), scale(ggplot2::scale_colour_identity, lines, "color"))
}
