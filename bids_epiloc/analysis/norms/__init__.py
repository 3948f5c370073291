"""A site's own healthy people as the norm. docs/norms.md gives the reasoning."""
