"""Clustering of wavelet features of spectra (Yang, Nawaz, Barrick, Howe and Slabaugh 2015)."""

from napari_mrs import hookimpl


@hookimpl
def mrs_methods() -> dict[str, str]:
    return {"dwt": "napari_mrs_dwt.clustering:WaveletClustering"}


@hookimpl
def mrs_studies() -> dict[str, str]:
    return {
        "wavelets": "napari_mrs_dwt.search_studies:wavelets",
        "windows": "napari_mrs_dwt.search_studies:windows",
        "features": "napari_mrs_dwt.feature_study:features",
    }
