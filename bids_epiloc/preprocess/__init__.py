"""From a scan to a clean matrix of volumes by voxels."""
