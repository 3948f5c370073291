"""Look for the epileptic focus in resting-state fMRI. Research software."""

__version__ = "0.1.0"

RESEARCH_NOTICE = (
    "This is research software, not a medical device. The shipped models were trained on foci planted in "
    "the scans of five volunteers and have not been validated on patients."
)
