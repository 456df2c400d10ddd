"""Preparing a scan once for all who look at it or classify it."""

from collections import deque
from threading import Lock

import numpy as np

from napari_mrs import spectra as steps
from napari_mrs.data import Array, Preparation, Spectra
from napari_mrs.progress import checkpoint

_KEPT = 4  # enough for a method and a model, each with a mask and without


class Preparations:
    """Stands in for `spectra.prepare`, and keeps what it made of the latest scan."""

    def __init__(self) -> None:
        self._scan: Spectra | None = None
        self._kept = deque[tuple[Preparation, bytes | None, Spectra]](maxlen=_KEPT)
        self._turn = Lock()

    def __call__(
        self, scan: Spectra, preparation: Preparation, mask: Array | None = None
    ) -> Spectra:
        inside = None if mask is None or mask.all() else np.packbits(mask).tobytes()
        # Another thread may be making the very same.
        while not self._turn.acquire(timeout=0.05):
            checkpoint("Preparing spectra")
        try:
            if scan is not self._scan:
                self._scan = scan
                self._kept.clear()
            for *asked, prepared in self._kept:
                if asked == [preparation, inside]:
                    return prepared
            prepared = steps.prepare(scan, preparation, mask)
            self._kept.append((preparation, inside, prepared))
            return prepared
        finally:
            self._turn.release()
