"""The Python interface. Use it as `bids_epiloc.analyse` and `bids_epiloc.load`."""
