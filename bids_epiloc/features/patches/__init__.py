"""Measures of the sources that the patch search finds."""
