"""The readers of each graph file format."""
