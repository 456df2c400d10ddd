"""Which voxels can be trusted, and why the others cannot."""
