"""What is drawn over the anatomy: the grid, its spectra, the excited box and the pins."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from napari_mrs.data import Array, Grid, LeftOut, Spectra

from .sections import Plane

LEGIBLE_PIXELS = 20  # across a voxel; any smaller, its spectrum is a smudge that hides the map
_EXCITED, _LEFT_OUT = "#00e0e0", "#ff9030d0"
_STRONG, _FAINT = "d8", "38"  # opacities of the ink
_ONE_VOXEL = np.zeros(3), np.zeros(3)


@dataclass(frozen=True, eq=False)
class Drawing:
    """It is shown only while `scans` are the scans that are open."""

    scans: tuple[int, ...]
    outlined: Spectra | None = None
    prepared: Spectra | None = None  # whose spectra are drawn in their voxels
    pinned_on: Grid | None = None
    pins: tuple[tuple[tuple[int, ...], str], ...] = ()  # each voxel with its colour

    def is_legible(self, pixels_a_mm: float) -> bool:
        scan = self.prepared or self.outlined
        return bool(scan and pixels_a_mm * scan.grid.spacing.min() >= LEGIBLE_PIXELS)

    def lines(self, plane: Plane, close: bool, ink: str) -> Iterator[tuple[Array, str, bool]]:
        """Segments, their colour, and whether they are bold. Only a `close` view has details."""
        if scan := self.outlined:
            grid = scan.grid
            is_single = grid.shape == (1, 1, 1)
            whole = np.zeros(3), np.subtract(grid.shape, 1)
            if close and not is_single:
                yield plane.box(grid, *whole, ruled=True), ink + _FAINT, False
            yield plane.box(grid, *whole), _EXCITED if is_single else ink + _STRONG, is_single
            if scan.excited is not None and scan.affine is not None and not is_single:
                yield plane.box(Grid((1, 1, 1), scan.excited), *_ONE_VOXEL), _EXCITED, False
        if self.prepared and close:
            reasons = self.prepared.maps["left_out"]
            yield plane.spectra(self.prepared, reasons == LeftOut.NO), ink + _STRONG, False
            yield plane.spectra(self.prepared, reasons > LeftOut.EMPTY), _LEFT_OUT, False
        for pin, colour in self.pins:
            assert self.pinned_on
            yield plane.box(self.pinned_on, np.array(pin), np.array(pin)), colour, True
