"""The formats of spectra, one a module, each with `recognises` and `read`.

They share these modules:

- `files`: headers and lines of numbers; `series`: a scan that has a file for each transient
- `scan`: checks, and the building of `Spectra`
- `positions`: voxels, grids and excited boxes; `siemens`: that vendor's, and its protocol
- `sequence`: what a sequence's name tells; `editing`: what the signal tells of edit conditions
- `dimensions`: sorting transients by those two, and `select`
"""
