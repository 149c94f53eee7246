"""Files, and other programs' objects, in and out."""
