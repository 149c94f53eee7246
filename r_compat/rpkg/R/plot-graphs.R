#' Draw a graph
#'
#' Draws the graph in layers. If the effect of the treatment on the outcome is not identified, the hedge or
#' the path that stands in the way is marked.
#'
#' @param x A [causal_graph()], or the result of [identify_effect()].
#' @inheritParams identify_effect
#' @param witness Whether to mark why the effect is not identified.
#' @param direction `"down"` or `"right"`.
#' @param ... Passed to `title()`, such as `main`.
#' @return The layout, invisibly.
#' @examples
#' plot(causal_graph("C -> X -> M -> Y; C -> Y; X <-> Y"), "X", "Y")
#' plot(identify_effect("C -> X -> Y; X <-> Y", "X", "Y"), direction = "right")
#' @export
plot.causal_graph <- function(x, treatment = NULL, outcome = NULL, given = NULL, witness = TRUE, direction = "down",
                              ...) {
  picture <- forward("layout", graph = encode_graph(x), except = c("x", "..."))
  before <- graphics::par(mar = c(0.5, 0.5, if (...length()) 3 else 0.5, 0.5), xpd = NA)
  on.exit(graphics::par(before))
  graphics::plot.new()
  foot <- draw_key(picture$legend)

  # The layout's unit is the font size: as large as fits, up to a little more than the device's own.
  room <- graphics::par("pin") - c(0, foot)
  font <- graphics::par("ps") * graphics::par("cex") / 72
  unit <- min(room / c(picture$width, picture$height), 1.3 * font)
  spare <- (room / unit - c(picture$width, picture$height)) / 2
  graphics::plot.window(
    c(-spare[1], picture$width + spare[1]), c(-spare[2] - foot / unit, picture$height + spare[2]),
    xaxs = "i", yaxs = "i"
  )
  size <- unit / font
  for (edge in picture$edges) draw_edge(edge, size)
  for (node in picture$nodes) draw_node(node, size)
  graphics::title(...)
  invisible(picture)
}

#' @rdname plot.causal_graph
#' @export
plot.pybridge_identification <- function(x, ...) {
  graph <- causal_graph(x$graph)
  plot(if (length(graph$hidden)) project(graph) else graph, x$treatment, x$outcome, x$given, ...)
}

line_type <- function(style) if (style$dashed) "dashed" else "solid"

draw_edge <- function(edge, size) {
  graphics::lines(edge$x, edge$y, col = edge$color, lty = line_type(edge), lwd = edge$line_width * max(size, 0.5))
  for (head in edge$heads) graphics::polygon(head$x, head$y, col = edge$color, border = NA)
  for (ring in edge$circles) graphics::lines(ring$x, ring$y, col = edge$color, lwd = max(size, 0.5))
}

draw_node <- function(node, size) {
  graphics::rect(node$x - node$width / 2, node$y - node$height / 2, node$x + node$width / 2, node$y + node$height / 2,
    col = node$fill, border = node$color, lty = line_type(node), lwd = node$line_width * max(size, 0.5)
  )
  fit <- min(1, (node$width - 0.4) / graphics::strwidth(node$label, cex = size))
  graphics::text(node$x, node$y, node$label, cex = size * fit)
}

# Draw the legend at the foot of the plot, and return its height in inches.
draw_key <- function(entries) {
  if (!length(entries)) return(0)
  field <- function(name) sapply(entries, function(entry) if (is.null(entry[[name]])) NA else entry[[name]])
  is_box <- !is.na(field("fill"))
  width <- max(graphics::strwidth(field("label"), "inches", cex = 0.8)) + 0.7
  key <- graphics::legend("bottom",
    legend = paste0(field("label"), "   "), col = field("color"), lwd = field("line_width"),
    lty = ifelse(is_box, "blank", sapply(entries, line_type)), pch = ifelse(is_box, 22, NA),
    pt.bg = field("fill"), pt.cex = 1.8, bty = "n", cex = 0.8,
    ncol = max(min(length(entries), graphics::par("pin")[1] %/% width), 1)
  )
  key$rect$h / graphics::yinch(1)
}
