"""DICOM for a PACS or a navigation system. It needs the `dicom` extra."""
