"""From scans to a verdict. Nothing here opens or writes a file."""
