"""The analysis grid, and the template and atlas that lie on it."""
