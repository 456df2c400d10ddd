import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs.viewer.display import Display


def test_a_hidden_case_does_not_stretch_the_sliders(model_viewer):
    def case(name, shape, at):
        affine = np.diag([-2.0, -2, 2, 1])
        affine[2, 3] = at
        return mrs.Case(name, channels={"t2": mrs.Volume(np.ones(shape), affine)})

    (first,) = mrs.show(model_viewer, case("first", (6, 6, 50, 3), 500))
    (second,) = mrs.show(model_viewer, case("second", (6, 6, 8), 0))
    assert model_viewer.dims.nsteps == (1, 8, 6, 6)
    model_viewer.layers.move(1, 0)  # napari then sets the ranges anew.
    assert model_viewer.dims.nsteps == (1, 8, 6, 6)
    model_viewer.layers.remove(second)
    assert first.visible and model_viewer.dims.nsteps == (3, 50, 6, 6)


def test_a_sample_over_another_case_opens_on_its_organ_and_stays_there(viewer, brain):
    mrs.show(viewer, brain)
    viewer.open_sample("napari-mrs", "prostate")
    display = Display.of(viewer)
    mask, point = display.session.case.latest("mask"), viewer.dims.point
    assert mask.array[display.voxel_at(mask.value.grid, point)]
    mrs.viewer.start_painting(viewer, "normal, tumour")
    assert viewer.dims.point == pytest.approx(point)
