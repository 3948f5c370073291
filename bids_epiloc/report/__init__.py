"""Figures and HTML, made from the written outputs alone."""
