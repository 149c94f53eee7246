"""Where a graph's nodes and edges go."""
