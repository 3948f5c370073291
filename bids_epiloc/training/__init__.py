"""Labels, fitting and cross-validation."""
