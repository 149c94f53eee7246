"""Estimators that put fitted factors into an identification formula."""
