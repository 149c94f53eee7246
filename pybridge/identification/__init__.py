"""Whether an effect can be learned, and by which formula. Nothing here sees data."""
