"""Partial-volume unmixing of spectra (Asad, Yang and Slabaugh 2016)."""

from napari_mrs import hookimpl


@hookimpl
def mrs_methods() -> dict[str, str]:
    return {
        "smm": "napari_mrs_smm.signal_mixture:SignalMixture",
        "convex-nmf": "napari_mrs_smm.convex_nmf:ConvexNMF",
    }


@hookimpl
def mrs_studies() -> dict[str, str]:
    return {
        "mixtures": "napari_mrs_smm.studies:mixtures",
        "grades": "napari_mrs_smm.studies:grades",
    }
