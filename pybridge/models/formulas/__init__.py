"""Model formulas, which mean what they mean in R."""
