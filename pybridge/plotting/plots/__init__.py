"""One file for each plot: a function from the fields of a result to a chart."""
