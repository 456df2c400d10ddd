"""The metabolite ratios that are compared."""

from napari_mrs.data import Spectra, Volume
from napari_mrs.maps import peak_map, preprocess


def ratio_maps(spectra: Spectra) -> dict[str, Volume]:
    prepared = preprocess(spectra)
    return {r.replace("/", "_"): peak_map(prepared, r) for r in ("cho/naa", "cho/cr", "naa/cr")}
