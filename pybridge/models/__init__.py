"""Designs, formulas and the fits that all estimators share."""
