"""The graph type and the algorithms that need nothing but a graph."""
