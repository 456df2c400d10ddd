"""A value as a napari layer: where it lies and how it looks."""
