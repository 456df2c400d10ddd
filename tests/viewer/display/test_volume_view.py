import numpy as np

import napari_mrs as mrs
from viewer_driving import settle


def test_a_lesion_on_the_patients_right_is_seen_there_from_the_front(viewer):
    affine, lesion = np.diag([2.0, 2, 2, 1]), np.zeros((40, 40, 40), np.uint8)  # in RAS
    lesion[32:38, 17:23, 17:23] = 1
    image = mrs.Volume(100 + 9.0 * np.indices(lesion.shape)[1], affine)
    (anatomy,) = mrs.show(viewer, mrs.Case("p", channels={"t2": image}))
    mrs.viewer.session_of(viewer).outliner.adopt("acceptance", mrs.Volume(lesion, affine))
    settle(viewer)
    outline = viewer.layers["outline"]
    before = anatomy.depiction, anatomy.blending, outline.opacity
    for plane in ("axial", "coronal", "sagittal"):
        mrs.viewer.show_plane(viewer, plane)
        viewer.dims.ndisplay = 3
        settle(viewer)
        picture = viewer.screenshot(flash=False)[40:-40, :, :3].astype(int)
        is_green = picture[..., 1] > picture[..., 0] + 60
        is_slice = (np.ptp(picture, axis=2) == 0) & (picture[..., 0] > 20)
        assert is_green.sum() > 100 and is_slice.sum() > 2000, plane
        assert np.nonzero(is_green)[1].mean() < picture.shape[1] / 2 - 20, plane
        viewer.dims.ndisplay = 2
        assert (anatomy.depiction, anatomy.blending, outline.opacity) == before
