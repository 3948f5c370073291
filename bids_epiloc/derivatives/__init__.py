"""Our own files: their names, atomic writes, and reading them back."""
