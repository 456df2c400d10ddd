"""A grid and its small spectra, as lines in a slice."""

from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs.data import left_out_colour
from napari_mrs.viewer.display import Display, hex_of
from napari_mrs.viewer.display.frame import SCANNER
from napari_mrs.viewer.display.overlays import Plane
from viewer_driving import oblique_affine


@pytest.mark.parametrize(("rows", "columns"), [(1, 2), (0, 2), (0, 1)])
def test_an_oblique_box_is_cut_where_its_walls_are(rows, columns):
    grid = mrs.Grid((6, 5, 3), oblique_affine((8, 9, 12), (6, 5, 3)))
    plane = Plane(SCANNER, np.array([2.0, 1.0, -4.0]), rows, columns)
    ends = plane.box(grid, np.zeros(3), np.subtract(grid.shape, 1))
    assert np.allclose(ends[..., plane.across], plane.point[plane.across])
    middles = grid.to_indices(SCANNER.to_ras(ends.mean(axis=1)))
    assert np.allclose(np.abs((middles + 0.5) / grid.shape - 0.5).max(axis=1), 0.5)
    corners = np.unique(ends.reshape(-1, 3).round(6), axis=0, return_counts=True)[1]
    assert len(corners) >= 4 and (corners == 2).all()  # a closed outline
    beyond = replace(plane, point=plane.point + 100)
    assert not len(beyond.box(grid, np.zeros(3), np.subtract(grid.shape, 1)))


@pytest.mark.parametrize("flips", [(1, 1, 1), (-1, -1, 1)])
def test_a_small_spectrum_lies_in_its_voxel_with_high_ppm_on_the_left(flips):
    ppm, spectrum = np.linspace(0, 4, 400), np.zeros((3, 3, 2, 400))
    spectrum[2, 0, 1, 300] = 1
    affine = oblique_affine((10, 10, 10), (3, 3, 2), flips=flips, degrees=0)
    scan = mrs.Spectra.from_spectrum(spectrum, ppm, affine=affine)
    centre = SCANNER.to_world(scan.grid.to_ras([2, 0, 1]))
    where = spectrum.any(axis=-1) | spectrum[:, :, ::-1].any(axis=-1)
    points = Plane(SCANNER, centre + 2, 1, 2).spectra(scan, where)[:, 0]
    assert len(points) < 130 and (np.abs(points - centre) < 5).all()
    _, down, right = points[points[:, 1].argmin()] - centre
    assert down < -4 and right == pytest.approx(-2.15, abs=0.1)


def test_each_reason_for_leaving_a_voxel_out_has_its_colour_and_legend(model_viewer, brain):
    signal = brain.spectra.fid.copy()
    signal[8:10, 8:10] = np.random.default_rng(0).normal(0, abs(signal).mean(), signal.shape[3:])
    scan = mrs.correct(replace(brain.spectra, fid=signal), (3, 3, 0), keep="no")
    mrs.show(model_viewer, scan)
    inspection = mrs.inspect(scan)
    codes = inspection.prepared.maps["left_out"]
    reasons = [mrs.LeftOut(codes[voxel]) for voxel in ((3, 3, 0), (8, 8, 0))]
    assert len({mrs.LeftOut.NO, *reasons}) == 3

    mrs.viewer.draw_grid(model_viewer, inspection)
    drawn = {line.colour for line in Display.of(model_viewer).grid_overlay.lines}
    layer = mrs.viewer.show_map(model_viewer, inspection.map("left out"))
    legend = {getattr(x, "text", ""): x for x in model_viewer.canvas.overlays.values() if x.visible}
    for reason in reasons:
        colour, (low, high) = left_out_colour(reason), layer.contrast_limits
        assert hex_of(colour) in drawn
        assert legend[f"× {reason.words}"].color[:3] == pytest.approx(colour)
        assert layer.colormap.map((reason - low) / (high - low))[0, :3] == pytest.approx(colour)
