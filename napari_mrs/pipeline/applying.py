"""Applying a model to one case: its map, its verdict and its table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_mrs.data import (
    CANDIDATE,
    FRAMES,
    SIMULATED_SCAN,
    UNDETERMINED,
    AmongTraining,
    Array,
    Case,
    LeftOut,
    Model,
    Names,
    Plot,
    Prediction,
    Result,
    Table,
    Volume,
)
from napari_mrs.errors import ALLOW_MISMATCH, InputError, about
from napari_mrs.methods import Method, get_method, plugin_errors, predict_rows, refined
from napari_mrs.progress import checkpoint
from napari_mrs.spectra import RATIOS, most_likely

from .cases import Scan, as_source, for_field, load_case
from .channels import channel_name, scan_columns, training_columns, used_channels
from .features import Extracted, Prepared, extract
from .measuring import can_have_lesions, lesion_table
from .models import provenance
from .out_of_distribution import (
    compare_signatures,
    flag_scalp_ringing,
    flag_unseen_tissue,
    unverified_acquisition,
)
from .reporting import with_scans
from .training import fit, projected, sample_rows
from .verdict import only_candidates, verdict_on, why_withheld


def apply(
    model: Model | str | Method | type[Method],
    scan: Scan,
    *,
    allow_mismatch: bool = False,
    published: bool = False,
    channels: Names = None,
    order: Names = None,
    seed: int = 0,
    **settings: Any,
) -> Result:
    """Map one case.

    Parameters
    ----------
    model
        A trained model, or a method, which is first fitted to this case.
    scan
        Spectra, an image, a case, or a row of a cohort.
    allow_mismatch
        Whether to map a scan that differs from the training data in field, echo time or units.
    published, channels, order, seed, **settings
        As for `train`. They go only with a method.
    """
    source = as_source(scan)
    if isinstance(model, Model):
        check_no_settings(published, channels, order, settings)
        method, channels = model.method, model.channels
        if isinstance(scan, Volume):
            source = Case(scan.name, channels={channel_name(scan, model): scan})
    else:
        method = for_field(get_method(model, published, **settings), [source])
    names = used_channels(method, [source], channels)
    with about(source.name):
        columns = scan_columns if isinstance(model, Model) else training_columns
        case = load_case(source, columns(method, names))
        extracted = extract(case, method, names)
        if not isinstance(model, Model):
            model = fit(method, [sample_rows(case, extracted, method, seed=seed)], order, seed)
        result = with_tables(classify(model, extracted, allow_mismatch), extracted.prepared)
        return with_scans(result, case)


def classify(model: Model, extracted: Extracted, allow_mismatch: bool = False) -> Result:
    """The quick steps: predict, refine, and put the answer on the grid. It has no tables yet."""
    prepared = extracted.prepared
    mismatches, unchecked = compare_signatures(model.trained_on, prepared.signature, "the model")
    if mismatches and not allow_mismatch:
        raise InputError("; ".join(mismatches), ALLOW_MISMATCH)

    prediction = Prediction(np.zeros((0, len(model.columns)), dtype=np.float32))
    if len(extracted.features):
        prediction = predict_rows(model.method, extracted.features)
        prediction = flag_unseen_tissue(prediction, model, prepared)
        voxels = replace(prepared.voxels, values=extracted.features)
        prediction = refined(model.method, prediction, voxels)
    probabilities = class_probabilities(model, prediction)
    labels = likeliest(probabilities, facts := provenance(model))
    prediction = flag_scalp_ringing(prediction, labels, model, prepared)
    left_out = prepared.left_out
    if prediction.unfamiliar is not None and prediction.unfamiliar.any():
        labels[prediction.unfamiliar], probabilities[prediction.unfamiliar] = 0, np.nan
        left_out = np.where(prepared.image(labels == 0), np.uint8(LeftOut.UNFAMILIAR), left_out)

    checkpoint("Mapping")
    image = prepared.image(labels)
    maps = dict(prepared.maps)
    decision, grounds = verdict_on(
        image,
        left_out,
        model.classes,
        model.graded,
        prediction.doubt,
        model.roles,
        prepared.incomplete,
    )
    if (ranks := prediction.candidates) is not None and ranks.any():
        maps[CANDIDATE] = prepared.image(ranks.astype(np.min_scalar_type(ranks.max())))
        if listed := only_candidates(labels, ranks, prediction.doubt):
            facts["no_verdict"] = listed
    if prepared.unread:
        facts["not_searched"] = prepared.unread
    if channels := prepared.signature.channels:
        facts["read_as"] = {channel.name: channel.summary for channel in channels}
    # So that two visits' results are compared only if they were acquired alike.
    stated = {key: getattr(prepared.signature, key) for key in ("mhz", "echo_time", "tracers")}
    facts["scanned_with"] = {key: value for key, value in stated.items() if value}
    # So that a saved result is not exported into another patient's study.
    checksums = (image.identity.frame_of_reference for image in prepared.images.values())
    if frames := set(filter(None, checksums)):
        facts[FRAMES] = sorted(frames)
    learns = model.method.learns
    why = unverified_acquisition(model.trained_on, prepared.signature)
    if why and learns and not allow_mismatch:
        facts["no_verdict"] = why
    if why := why_withheld(decision, model.classes, facts):
        decision, grounds = UNDETERMINED, why
    learnt_from_simulation = learns and model.trained_on.simulated
    if prepared.signature.simulated and not learnt_from_simulation:
        facts[SIMULATED_SCAN] = True
    checkpoint("Mapping")
    probabilities = prepared.image(probabilities, np.nan)
    maps |= {name: prepared.image(rows, np.nan) for name, rows in prediction.maps.items()}
    return Result(
        name=prepared.name,
        classes=model.classes,
        labels=image,
        probabilities=probabilities,
        left_out=left_out,
        affine=prepared.grid.affine,
        verdict=decision,
        grounds=grounds,
        maps=maps,
        simulated=learnt_from_simulation or prepared.signature.simulated,
        mismatches=tuple(mismatches),
        unchecked=tuple(unchecked) if learns else (),
        provenance=facts,
        roles=model.roles,
        scans=prepared.scans._replace(among_training=_among_training(model, extracted)),
    )


def likeliest(probabilities: Array, provenance: Mapping[str, Any]) -> Array:
    """Each row's label, from 1."""
    pooled = provenance.get("pools_grades")
    classes = most_likely(probabilities) if pooled else probabilities.argmax(axis=1)
    return classes.astype(np.uint8) + np.uint8(1)


def _among_training(model: Model, extracted: Extracted) -> AmongTraining | None:
    if not model.scatter or extracted.prepared.left_out.size > 1 or not len(extracted.features):
        return None
    if len(model.scatter["points"]) < 2:  # A method that needs no labels saw this voxel alone.
        return None
    here = projected(model.scatter, extracted.features)[0]
    return AmongTraining(here, model.scatter["points"], model.scatter["labels"])


def class_probabilities(model: Model, prediction: Prediction) -> Array:
    """The method's columns summed into the model's classes."""
    with plugin_errors(model.method, "predict"):
        if (found := prediction.probabilities.shape[1]) != len(model.columns):
            raise ValueError(f"expected {len(model.columns)} columns of probabilities; got {found}")
    column_to_class = np.eye(len(model.classes), dtype=np.float32)[list(model.columns)]
    return np.clip(prediction.probabilities @ column_to_class, 0, 1)


def with_tables(result: Result, prepared: Prepared) -> Result:
    if prepared.voxels.ppm is not None:
        result = replace(result, voxels=_voxel_table(result, prepared))
    if not can_have_lesions(result):
        return result
    result = replace(result, images=prepared.images)
    return replace(result, lesions=lesion_table(result))


def _voxel_table(result: Result, prepared: Prepared) -> Table:
    indices = np.indices(result.labels.shape).reshape(3, -1)
    columns: dict[str, Array] = dict(zip("ijk", indices, strict=True))
    if result.affine is not None:
        ras = result.grid.to_ras(indices.T).T.round(2)
        columns |= dict(zip(("r_mm", "a_mm", "s_mm"), ras, strict=True))
    columns["class"] = np.array(["", *result.classes])[result.labels]
    for index, name in enumerate(result.classes):
        columns[f"p_{name}"] = result.probabilities[..., index].astype(float).round(5)
    fitted = prepared.voxels.metabolites
    keys = ("_".join(pair) + end for pair in RATIOS for end in ("", "_sd", "_bound"))
    ratios = {
        key: prepared.image(fitted[key], 0 if key.endswith("_bound") else np.nan)
        for key in keys
        if key in fitted
    }
    for name, values in {**ratios, **result.maps}.items():
        rounded = values.astype(float).round(5) if values.dtype.kind == "f" else values.astype(int)
        columns.setdefault(name, rounded)
    reasons = np.array([code.words if code else "" for code in LeftOut])
    columns["left_out"] = reasons[result.left_out]
    rows = zip(*(column.ravel().tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def explain(model: Model, extracted: Extracted, voxel: Sequence[int]) -> Plot | None:
    """The method's account of one voxel of the result's grid; None if it has none to give."""
    prepared = extracted.prepared
    if (row := prepared.row_at(voxel)) < 0:
        return None
    with plugin_errors(model.method, "explain"):
        values, features = prepared.voxels.values[row], extracted.features[row]
        return model.method.explain(values, features, model.column_names)


def check_no_settings(*settings: Any) -> None:
    if any(settings):
        raise InputError(
            "a trained model's parameters, channels and order are set when it is trained"
        )
