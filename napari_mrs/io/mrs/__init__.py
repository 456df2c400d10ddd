"""The formats of spectra, one a module, each with `recognises` and `read`.

They share three modules: `files` (headers and lines of numbers), `scan` (checks, positions and the
building of `Spectra`) and `dimensions` (transients, editing and `select`).
"""
