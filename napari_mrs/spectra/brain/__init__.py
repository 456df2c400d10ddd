"""Phase, shift and line width of brain spectra, by matching a model of them."""
