"""Clustering that teaches a support vector machine (Gatidis et al. 2015), for PET and MRI."""

from napari_mrs import hookimpl


@hookimpl
def mrs_methods() -> dict[str, str]:
    return {
        "sfcm-svm": "napari_mrs_sfcm.svm:SfcmSvm",
        "sfcm": "napari_mrs_sfcm.sfcm:Sfcm",
        "svm": "napari_mrs_sfcm.svm:Svm",
        "trees": "napari_mrs_sfcm.trees:Trees",
    }


@hookimpl
def mrs_studies() -> dict[str, str]:
    return {"channels": "napari_mrs_sfcm.study:channels"}
