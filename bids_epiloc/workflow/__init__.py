"""The steps of a run, a participant and the group."""
