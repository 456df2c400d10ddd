"""The Spectrum dock: the voxel under the cursor."""
