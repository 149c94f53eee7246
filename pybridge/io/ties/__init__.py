"""Networks as surveys give them."""
