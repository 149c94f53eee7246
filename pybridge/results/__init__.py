"""What estimators return, and its text and HTML."""
