"""Classifiers of peak heights (Gerstle et al., AJNR 2000)."""

from napari_mrs import hookimpl


@hookimpl
def mrs_methods() -> dict[str, str]:
    return {
        "peak-nn": "napari_mrs_peaks.networks:PeakNetworks",
        "peak-lda": "napari_mrs_peaks.discriminant:PeakDiscriminant",
        "cho-cr": "napari_mrs_peaks.discriminant:CholineCreatine",
    }


@hookimpl
def mrs_studies() -> dict[str, str]:
    return {"networks": "napari_mrs_peaks.study:networks"}
