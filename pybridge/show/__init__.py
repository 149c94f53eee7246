"""Text, LaTeX, HTML and pictures of graphs, formulas and results."""
