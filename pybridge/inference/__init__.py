"""Standard errors that all estimators share."""
