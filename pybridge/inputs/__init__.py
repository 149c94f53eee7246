"""Files and tables as users bring them."""
