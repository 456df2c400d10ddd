"""From strokes to a model and its preview."""

from dataclasses import replace

import numpy as np

import napari_mrs as mrs
from napari_mrs.annotation.editing import blank_labels
from napari_mrs.annotation.learning import FeatureCache, fit_to_paint, preview, slab_at
from napari_mrs.pipeline.applying import classify
from napari_mrs.pipeline.training import sample_rows
from viewer_driving import dice


def test_a_spectrum_counts_once_however_much_of_it_is_painted(brain):
    labels = blank_labels(brain.anatomy, "normal, high")
    places = brain.anatomy.grid.to_ras(np.moveaxis(np.indices(labels.array.shape), 0, -1))
    voxels = np.round(brain.spectra.grid.to_indices(places))
    labels.array[(voxels == (2, 2, 0)).all(axis=-1)] = 1
    labels.array[tuple(np.argwhere((voxels == (9, 9, 0)).all(axis=-1))[0])] = 2
    assert np.count_nonzero(labels.array == 1) > 50
    case, method = replace(brain, truth={"truth": labels}), mrs.get_method("smm")
    drawn = sample_rows(case, FeatureCache().extracted(case, method), method)
    assert sorted(drawn.labels[drawn.labels >= 0]) == [0, 1]


def test_features_are_kept_only_while_nothing_they_rest_on_changes(prostate):
    cache, method = FeatureCache(), mrs.get_method("svm")
    first = cache.extracted(prostate, method)
    same_mask = replace(prostate.mask, array=prostate.mask.array.copy())
    assert cache.extracted(replace(prostate, truth={}, mask=same_mask), method) is first
    smaller = replace(same_mask, array=same_mask.array * (np.indices(same_mask.grid.shape)[0] % 2))
    pet = prostate.channels["pet"]
    for changed in (
        replace(prostate, mask=smaller),
        replace(prostate, mask=None),
        replace(prostate, channels={"pet": pet}),
        replace(prostate, channels={**prostate.channels, "pet": replace(pet, array=2 * pet.array)}),
    ):
        assert not cache.holds(changed, method)
    assert not cache.holds(prostate, method.with_settings(spacing_mm=2))


def test_the_preview_is_the_slice_in_view(prostate):
    method = mrs.get_method("svm")
    extracted = FeatureCache().extracted(prostate, method)
    model = fit_to_paint(prostate, extracted, method)
    result, grid = classify(model, extracted), extracted.prepared.grid
    k = (result.labels == 2).sum(axis=(0, 1)).argmax()
    box = slab_at(grid, grid.to_ras([5, 5, k]), grid.affine[:3, 2])
    part = preview(model, extracted, box)
    assert part.grid.matches(grid.cropped(np.s_[:, :, k : k + 1]))
    assert dice(part.labels == 2, result.labels[box] == 2) > 0.8
