"""The classifiers, and the verdicts that they reach."""
