"""Verdicts judged against a reference."""
