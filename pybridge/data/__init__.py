"""The data model: typed columns, and sums over their rows. Nothing here opens a file."""
