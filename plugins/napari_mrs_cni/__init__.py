"""The choline-to-NAA index (McKnight, Noworolski, Vigneron and Nelson 2001)."""

from napari_mrs import hookimpl


@hookimpl
def mrs_methods() -> dict[str, str]:
    return {"cni": "napari_mrs_cni.index:CholineToNaaIndex"}
