"""A report shows a planted lesion where it lies, however the arrays are ordered."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest

import napari_mrs as mrs
from pages import bright_centre, outline_box, page, pixels
from toys import Threshold, hot_case, oblique

ORDERS = [[[0, 1], [1, 1], [2, 1]], [[2, -1], [0, 1], [1, -1]], [[1, -1], [2, -1], [0, -1]]]


def reordered(array, order, spacing=(2, 2, 2)):
    image = nib.Nifti1Image(array, oblique(20, spacing)).as_reoriented(order)
    return mrs.Volume(np.asarray(image.dataobj), image.affine)


def block(size, where):
    image = np.random.default_rng(0).uniform(1, 2, (size,) * 3).astype(np.float32)
    image[where, where, where] = 8
    return image


@pytest.mark.parametrize("anatomy_order", ORDERS)
@pytest.mark.parametrize("pet_order", ORDERS)
def test_a_right_front_top_lesion_is_drawn_there(pet_order, anatomy_order, tmp_path):
    pet = reordered(block(24, slice(16, 22)), pet_order)
    anatomy = reordered(block(48, slice(32, 44)), anatomy_order, (1, 1, 1))
    moved = anatomy.affine.copy()
    moved[:3, 3] -= oblique(20, (1, 1, 1))[:3, :3] @ [0.5, 0.5, 0.5]
    case = mrs.Case(channels={"pet": pet}, anatomy=replace(anatomy, affine=moved))
    folder = mrs.save(mrs.apply(Threshold, case), tmp_path)
    panels = page(folder / "report.html").all("svg", "panel")
    letters = ["".join(t.text for t in panel.all("text", "side")) for panel in panels]
    assert letters == ["RLAP", "RLSI", "APSI"] * 2 + ["RLSI", "APSI"]
    # Each view has the patient's right or front on its left, and the front or top above.
    middle, half = 50 - 100 * np.array([7, 3]) / (1.08 * 24)
    for panel in panels[:6]:
        assert outline_box(panel).mean(axis=0) == pytest.approx([middle] * 2, abs=0.01)
        assert np.ptp(outline_box(panel), axis=0) == pytest.approx([2 * (50 - half)] * 2, abs=0.01)
        assert bright_centre(panel.all("image")[0]) == pytest.approx([middle] * 2, abs=0.7)
    for projection in panels[6:]:
        (ring,) = projection.all("ellipse")
        centre = [float(ring.attributes[name]) for name in ("cx", "cy")]
        assert bright_centre(projection.all("image")[0], -1) == pytest.approx(centre, abs=0.7)
        assert max(centre) < 35

    thumbnail = pixels(page_of_cohort(case, tmp_path).all("img")[0].attributes["src"])
    hot = np.argwhere(thumbnail[..., 0] > 200).mean(axis=0)
    assert 100 * (hot + 0.5) / len(thumbnail) == pytest.approx([middle] * 2, abs=2)


def page_of_cohort(case, folder):
    mrs.apply_cohort(Threshold, [case], folder / "cohort")
    return page(folder / "cohort/report.html")


def test_the_scale_bar_is_as_long_as_it_says(tmp_path):
    case = hot_case()
    axial = page(mrs.save_report(case.truth["truth"], case, tmp_path / "a.html")).all("svg")[1]
    mm = next(int(t.text.split()[0]) for t in axial.all("text") if t.text.endswith(" mm"))
    length = float(axial.all("path", "bar")[0].attributes["d"].partition("h")[2])
    assert np.ptp(outline_box(axial), axis=0) * mm / length == pytest.approx([10, 10], abs=0.02)


def test_further_lesions_get_their_planes_but_specks_do_not(tmp_path):
    case = hot_case(shape=(40, 30, 12))
    outline = case.truth["truth"]
    outline.array[30:33, 20:23, 8:10] = outline.array[20, 2, 1] = 1
    alone = page(mrs.save_report(outline, case, tmp_path / "pet.html")).all("svg", "panel")
    assert [mark.text for panel in alone[:6] for mark in panel.all("text", "mark")] == [*"111222"]
    case = replace(case, anatomy=replace(case.channels["pet"], unit=None))
    report = page(mrs.save_report(outline, case, tmp_path / "a.html"))
    assert [heading.text for heading in report.all("text", "heading")] == ["Lesion 2"]
    assert len(report.all("table")[0].rows()) == 3
    assert all(panel.all("path", "outline") for panel in report.all("svg", "figure")[1].all("svg"))
