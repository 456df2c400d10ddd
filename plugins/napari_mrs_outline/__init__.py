"""Outlining a lesion from a box and clicks, by its contrast with the tissue about it."""

from napari_mrs import hookimpl


@hookimpl
def mrs_outline_engines() -> dict[str, str]:
    return {"contrast": "napari_mrs_outline.engine:Contrast"}
