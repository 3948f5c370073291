"""Finding and reading what users give us."""
