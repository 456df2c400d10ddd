"""A grid of spectra drawn over the anatomy."""
