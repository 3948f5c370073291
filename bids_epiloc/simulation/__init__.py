"""Made-up foci, look-alikes, artefacts and scans."""
