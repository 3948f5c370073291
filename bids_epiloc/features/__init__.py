"""Measures of a component's map and time course. No decisions are made here."""
