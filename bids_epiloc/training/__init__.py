"""Planted foci, labels, fitting and cross-validation."""
