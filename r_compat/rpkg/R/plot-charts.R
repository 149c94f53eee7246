# Any chart of pybridge/plotting/charts.py, in base graphics. `...` goes to title().

draw_chart <- function(chart, ...) {
  count <- length(chart$panels)
  before <- graphics::par(c(if (count > 1) list(mfrow = rev(grDevices::n2mfrow(count))), graphics::par()["mar"]))
  on.exit(graphics::par(before))
  for (panel in chart$panels) draw_panel(panel, ...)
}

draw_panel <- function(panel, ...) {
  is_scale <- vapply(panel$layers, function(layer) length(layer[["colors"]]) > 1, NA)
  across <- as.character(panel$x$categories)
  down <- as.character(panel$y$categories)

  # Categories shrink until they take at most 40% of the figure's width, and all their lines fit.
  room <- graphics::par("fin") / graphics::par("csi")
  lines <- max(length(across), length(down) * line_count(down), 1)
  size <- min(1, 0.4 * room[1] / text_width(c(across, down)), max(room[2] - 7, 2) / (1.2 * lines))
  ticks <- c(if (length(across)) size * text_width(across) + 1 else 2.3, if (length(down)) size * text_width(down) + 1 else 3.2)
  labels <- c(line_count(panel$x$label), line_count(panel$y$label))
  graphics::par(mar = c(ticks + labels + 0.5, 3, if (any(is_scale)) 7 else 1))

  graphics::plot.new()
  graphics::plot.window(axis_limits(panel, "x"), axis_limits(panel, "y"),
    log = paste(c("x", "y")[c(panel$x$log, panel$y$log)], collapse = ""),
    xaxs = if (length(across)) "i" else "r", yaxs = if (length(down)) "i" else "r"
  )
  is_rule <- vapply(panel$layers, function(layer) layer$kind == "rules", NA)
  for (layer in panel$layers[order(!is_rule)]) if (layer$kind == "tiles") draw_tiles(layer) else draw_layer(layer)
  draw_axis(panel$x, 1, size)
  draw_axis(panel$y, 2, size)
  draw_legend(Filter(function(layer) nzchar(layer$legend), panel$layers[!is_scale]))

  titles <- utils::modifyList(list(main = panel$title, xlab = panel$x$label, ylab = panel$y$label), list(...))
  add <- function(titles, ...) do.call(graphics::title, c(titles, list(...)), quote = TRUE)
  is_label <- grepl("^[xy]lab$", names(titles))
  look <- titles[grepl("[.]lab$", names(titles))]
  add(c(titles["xlab"], look), line = ticks[1] + max(labels[1] - 1, 0))
  add(c(titles["ylab"], look), line = ticks[2])
  add(titles[!is_label])
}

line_count <- function(text) max(lengths(strsplit(text, "\n", fixed = TRUE)), 0)

# In lines of margin.
text_width <- function(text) max(graphics::strwidth(text, "inches"), 0) / graphics::par("csi")

axis_limits <- function(panel, name) {
  count <- length(panel[[name]]$categories)
  if (count) return(if (name == "x") c(0, count) - 0.5 else c(count, 0) - 0.5)
  values <- as.double(unlist(lapply(panel$layers, `[`, paste0(name, c("", "2"))), use.names = FALSE))
  values <- values[is.finite(values) & (values > 0 | !panel[[name]]$log)]
  if (length(values)) range(values) else c(1, 1)
}

draw_axis <- function(axis, side, size) {
  if (!axis$visible) return()
  if (!length(axis$categories)) return(graphics::axis(side, las = 1))
  at <- seq_along(axis$categories) - 1
  graphics::mtext(axis$categories, side, line = 0.5, at = at, las = 2, cex = size * graphics::par("cex"))
}

ink <- function(layer) if (layer$kind == "tiles") layer$colors else grDevices::adjustcolor(layer$color, layer$opacity)

symbol <- function(layer) {
  switch(layer$kind, points = c(16, 15, 17, 18)[layer$shape %% 4 + 1], band = , bars = , tiles = 15, NA_real_)
}

draw_layer <- function(layer) {
  inside <- function(name, convert) {
    edges <- range(convert(0:1, "npc"))
    pmin(pmax(as.double(unlist(layer[[name]])), edges[1]), edges[2])
  }
  x <- inside("x", graphics::grconvertX)
  x2 <- inside("x2", graphics::grconvertX)
  y <- inside("y", graphics::grconvertY)
  y2 <- inside("y2", graphics::grconvertY)
  if (!length(c(x, y))) return()
  col <- ink(layer)
  switch(layer$kind,
    points = graphics::points(x, y, col = col, pch = symbol(layer), cex = layer$size),
    line = graphics::lines(x, y, col = col, lwd = 2 * layer$size),
    segments = graphics::segments(x, y, x2, y2, col = col, lwd = 2 * layer$size),
    bars = graphics::rect(x, y, x2, y2, col = col, border = NA),
    band = graphics::polygon(c(x, rev(x)), c(y, rev(y2)), col = col, border = NA),
    labels = graphics::text(x, y, layer$text, col = col, cex = layer$size),
    rules = graphics::abline(v = x, h = y, col = col, lwd = layer$size)
  )
}

draw_tiles <- function(tiles) {
  limits <- tiles$limits
  palette <- grDevices::colorRampPalette(tiles$colors)(101)
  values <- t(pmin(pmax(tiles$values, limits[1]), limits[2]))
  graphics::image(0:nrow(values) - 0.5, 0:ncol(values) - 0.5, values,
    zlim = limits, col = palette, add = TRUE, useRaster = length(values) > 1e4
  )
  if (length(tiles$colors) == 1) return()
  graphics::box(col = "grey")
  graphics::legend("left",
    legend = signif(seq(limits[2], limits[1], length.out = 5), 2), fill = palette[c(101, 76, 51, 26, 1)],
    title = tiles$legend, inset = c(1.01, 0), xpd = NA, bty = "n", cex = 0.9
  )
}

draw_legend <- function(layers) {
  if (!length(layers)) return()
  symbols <- vapply(layers, symbol, 0)
  graphics::legend("bottomright", vapply(layers, `[[`, "", "legend"),
    col = vapply(layers, ink, ""), pch = symbols, lty = ifelse(is.na(symbols), 1, 0), pt.cex = 1.3,
    inset = c(0, 1), xpd = NA, horiz = TRUE, bty = "n", cex = 0.9
  )
}
