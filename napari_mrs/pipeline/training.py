"""Training: draw rows from each case, and fit a method to them all.

Only the draws are kept, so memory never holds more than a few whole cases.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from napari_mrs.data import (
    Array,
    Case,
    LeftOut,
    Model,
    Names,
    Preparation,
    Role,
    Samples,
    Signature,
    Source,
    Spectra,
    class_roles,
    given_roles,
    meaning,
    ordered_classes,
)
from napari_mrs.errors import InputError, Remedy, about
from napari_mrs.methods import Method, get_method, plugin_errors, predict_rows, read_only
from napari_mrs.parallel import Workers, start_workers
from napari_mrs.spectra import Landmark, prepare, prepare_together

from .cases import Cases, as_sources, for_field, load_case
from .channels import training_columns, used_channels
from .features import Extracted, Prepared, extract
from .labels import check_placed, labels_on
from .out_of_distribution import common_signature, compare_signatures, landmark_rows

log = logging.getLogger("napari_mrs")

_ROWS_A_CASE = (32, 20_000)
_ROWS_IN_ALL = {"spectra": 8000, "volumes": 400_000}
_VALUES_IN_ALL = 2**24

_SMALL_SCAN_BYTES, _SMALL_SCANS_A_TASK = 2**17, 48
_SCATTER_POINTS = 600


@dataclass(frozen=True, eq=False)
class Draw:
    """One case's share of the training rows."""

    name: str
    patient: str
    features: Array
    labels: Array  # index into `classes`, or -1
    classes: tuple[str, ...]
    weights: Array  # sum to 1
    signature: Signature
    landmarks: Mapping[Landmark, Array]  # which rows plainly show each tissue
    why_empty: str = ""  # the commonest reason for leaving a voxel out, if none is usable

    def only(self, rows: Array) -> "Draw":
        return replace(
            self,
            features=self.features[rows],
            labels=self.labels[rows],
            weights=self.weights[rows],
            landmarks={mark: shown[rows] for mark, shown in self.landmarks.items()},
        )


def train(
    method: str | Method | type[Method],
    cohort: Cases,
    *,
    published: bool = False,
    channels: Names = None,
    order: Names = None,
    allow_mismatch: bool = False,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    **settings: Any,
) -> Model:
    """Fit a method to a cohort.

    Parameters
    ----------
    method
        A method's name, such as ``"smm"``, or its class, or an instance.
    cohort
        A cohort, the path of its table, or cases in memory.
    published
        Whether to use the settings of the method's paper.
    channels
        The image channels to use. By default, those that every case has.
    order
        The classes from least to most severe, or their roles, as in ``"a=normal,b=high"``.
    allow_mismatch
        Whether to go on with scans that differ in field, echo time or units.
    seed
        Seeds every random draw.
    jobs
        How many cases to work on at once, or -1 for one on each core.
    scheduler
        The address of a Dask scheduler, to work on its cluster.
    **settings
        Parameters of the method, or fields of its `Preparation`.
    """
    sources = as_sources(cohort)
    method = for_field(get_method(method, published, **settings), sources)
    with start_workers(jobs, scheduler) as workers:
        draws = _draw_all(method, sources, channels, seed, workers)
        model = fit(method, draws, order, seed, allow_mismatch)
    if not model.graded and method.labels == "required":
        problem = f"The classes {', '.join(model.classes)} have no order, so grids get no grade"
        log.warning(InputError(problem, Remedy("order", "state the order with {}.")))
    if model.roles[0] not in ("normal", None):
        log.warning("No class is normal, so this model is only for tissue known to be tumour.")
    return model


def samples(
    method: str | Method,
    cohort: Cases,
    *,
    channels: Names = None,
    order: Names = None,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Samples:
    """The rows that `train` would learn from, with their labels, for a study to examine.

    Parameters
    ----------
    method, cohort, channels, order, seed, jobs, scheduler
        As for `train`.
    """
    sources = as_sources(cohort)
    method = for_field(get_method(method), sources)
    with start_workers(jobs, scheduler) as workers:
        draws = _draw_all(method, sources, channels, seed, workers)
    draws = [d for d in draws if len(d.labels)]
    if not draws:
        raise InputError("no case has a usable voxel with a label")
    return pooled(draws, ordered_classes(found_classes(draws), order)[0], method, seed)


def _draw_all(
    method: Method, sources: Sequence[Source], channels: Names, seed: int, workers: Workers
) -> list[Draw]:
    used = used_channels(method, sources, channels)
    tasks = [(batch, method, used, len(sources), seed) for batch in _batches(sources, method)]
    draws = [draw for made in workers.map(_draw_cases, tasks, "Reading cases") for draw in made]
    idle = [d.name for d in draws if not len(d.labels)]
    if idle and len(idle) < len(draws):
        log.warning("No usable, labelled voxel to learn from in %s.", ", ".join(idle))
    return draws


def _batches(sources: Sequence[Source], method: Method) -> Iterator[list[Source]]:
    """Each case alone, except that small scans go together, since single voxels can share a fit."""

    def is_small(source: Source) -> bool:
        if isinstance(source, Case):
            return bool(source.spectra and 8 * np.prod(source.spectra.shape) < _SMALL_SCAN_BYTES)
        if not ((path := source.files.get("spectra")) and path.is_file()):
            return False
        files = path, path.with_suffix(".SDAT"), path.with_suffix(".sdat")  # A SPAR is a header.
        return max(file.stat().st_size for file in files if file.exists()) < _SMALL_SCAN_BYTES

    for are_small, run in groupby(sources, is_small):
        cases, size = (
            list(run),
            _SMALL_SCANS_A_TASK if are_small and method.takes == "spectra" else 1,
        )
        yield from (cases[start : start + size] for start in range(0, len(cases), size))


def _draw_cases(
    sources: Sequence[Source], method: Method, channels: Sequence[str], among: int, seed: int
) -> list[Draw]:
    cases, draws = [], []
    for source in sources:
        with about(source.name):
            cases.append(load_case(source, training_columns(method, channels)))
    scans = (case.spectra for case in cases if case.spectra and not case.mask)
    ready = prepare_together(scans if len(cases) > 1 else (), method.preparation)

    def prepared(scan: Spectra, preparation: Preparation, mask: Array | None) -> Spectra:
        return (mask is None and ready.get(scan)) or prepare(scan, preparation, mask)

    for case in cases:
        with about(case.name):
            extracted = extract(case, method, channels, prepared)
            draws.append(sample_rows(case, extracted, method, among, seed))
    return draws


def sample_rows(
    case: Case, extracted: Extracted, method: Method, cases: int = 1, seed: int = 0
) -> Draw:
    """Draw from one of `cases` cases, taking labels from `case` if the method may have them."""
    features = extracted.features
    labels, classes = np.full(len(features), -1, dtype=np.int8), tuple[str, ...]()
    if method.labels != "unused":
        labels, classes = _row_labels(case, extracted.prepared)
    # Classes are balanced only for a supervised method, since others must not see the labels.
    groups = [np.arange(len(labels))]
    if method.labels == "required":
        lowest = -1 if method.uses_unlabelled else 0
        groups = [np.flatnonzero(labels == value) for value in range(lowest, len(classes))]
    with plugin_errors(method, "rare_rows"):
        if len(features) and (rare := method.rare_rows(read_only(features))) is not None:
            groups = [group[rare[group] == flag] for group in groups for flag in (True, False)]
    groups = sorted((group for group in groups if len(group)), key=len)

    share = min(_ROWS_IN_ALL[method.takes], _VALUES_IN_ALL // features.shape[1]) // cases
    room, total = int(np.clip(share, *_ROWS_A_CASE)), sum(map(len, groups))
    random = np.random.default_rng(seed)
    rows, weights = [np.zeros(0, dtype=int)], [np.zeros(0)]
    for done, group in enumerate(groups):
        count = min(len(group), max(room // (len(groups) - done), 1))
        room -= count
        rows.append(group if count == len(group) else random.choice(group, count, replace=False))
        weights.append(np.full(count, len(group) / count / total))
    chosen = np.concatenate(rows)
    order = np.argsort(chosen)
    chosen = chosen[order]
    return Draw(
        case.name,
        case.patient,
        features[chosen],
        labels[chosen],
        classes,
        np.concatenate(weights)[order],
        extracted.prepared.signature,
        {mark: shown[chosen] for mark, shown in landmark_rows(method, extracted.prepared).items()},
        "" if len(features) else _commonest_reason(extracted.prepared.left_out),
    )


def _commonest_reason(left_out: Array) -> str:
    return LeftOut(int(LeftOut.counts(left_out).argmax())).words


def _row_labels(case: Case, prepared: Prepared) -> tuple[Array, tuple[str, ...]]:
    """Each row's index into the classes returned; -1 if unlabelled, or if readers tie."""
    rows, spectra = len(prepared.voxels.values), prepared.voxels.ppm is not None
    if spectra and prepared.left_out.size == 1 and case.label:
        return np.zeros(rows, dtype=np.int8), (case.label,)
    votes: dict[str, Array] = {}
    for truth in case.truth.values():
        with about(truth.name):  # The working grid is cropped, and so could not tell.
            check_placed(truth.grid, prepared.grid)
        labels, classes = labels_on(truth, prepared.working, vote=spectra)
        labels = labels[prepared.voxels.mask]
        for value, name in enumerate(classes, start=1):
            votes[name] = votes.get(name, 0) + (labels == value).view(np.uint8)
    most = np.maximum.reduce([np.ones(rows, dtype=np.uint8), *votes.values()])
    winner, winners = np.full(rows, -1, dtype=np.int8), np.zeros(rows, dtype=np.uint8)
    for index, count in enumerate(votes.values()):
        winner[count == most] = index
        winners += count == most
    return np.where(winners == 1, winner, np.int8(-1)), tuple(votes)


def fit(
    method: Method,
    draws: Sequence[Draw],
    order: Names = None,
    seed: int = 0,
    allow_mismatch: bool = False,
    with_scatter: bool = True,
) -> Model:
    """Fit a copy of `method` to the draws of some cases. Only a dock shows the scatter."""
    reasons = ", ".join(dict.fromkeys(d.why_empty for d in draws if d.why_empty))
    draws = [d for d in draws if len(d.labels)]
    classes, graded = ordered_classes(found_classes(draws), order)
    if method.labels == "required" and len(classes) < 2:
        raise InputError(
            f"{method.name} learns from usable voxels of at least two classes; found "
            f"{', '.join(classes) or 'none'}. Give single voxels a label column, "
            "and grids or images a truth column"
        )
    if not draws:
        raise InputError(
            "no voxel is usable" + f"; most were left out as: {reasons}" * bool(reasons)
        )
    signature = common_signature([d.signature for d in draws])
    for d in () if allow_mismatch else draws:
        if mismatches := compare_signatures(signature, d.signature, "the other cases")[0]:
            raise InputError(
                f"{d.name}: {'; '.join(mismatches)}",
                Remedy("allow_mismatch", "{} mixes them anyway", is_switch=True),
            )

    method = method.with_settings()
    known = class_roles(classes, graded, given_roles(order))
    rows = replace(pooled(draws, classes, method, seed), channels=signature.channels, roles=known)
    withheld = replace(rows, labels=np.full_like(rows.labels, -1), classes=(), roles=())
    with plugin_errors(method, "fit"):
        method.fit(rows if method.labels == "required" else withheld)
    if method.labels == "unused" and method.classes:
        classes, graded = tuple(method.classes), True
    columns = tuple(range(len(classes)))
    if method.labels == "naming" or not classes:
        clusters = predict_rows(method, rows.features).probabilities
        columns, names = _cluster_names(clusters, rows)
        classes, graded = names, graded and names == classes
    scatter = _scatter(rows) if with_scatter else {}
    seen = _roles_seen(draws, rows) if graded and classes == rows.classes else {}
    roles = class_roles(classes, graded, seen | given_roles(order))
    return Model(method, classes, graded, columns, signature, len(draws), seed, scatter, roles)


def found_classes(draws: Sequence[Draw]) -> set[str]:
    return {name for d in draws for i, name in enumerate(d.classes) if (d.labels == i).any()}


def pooled(draws: Sequence[Draw], classes: tuple[str, ...], method: Method, seed: int) -> Samples:
    """All draws as one table, with labels that index `classes`."""
    index = {name: at for at, name in enumerate(classes)}
    labels = [np.array([*(index.get(n, -1) for n in d.classes), -1])[d.labels] for d in draws]
    sizes = [len(d.labels) for d in draws]
    patients = {patient: at for at, patient in enumerate(dict.fromkeys(d.patient for d in draws))}
    weights = np.concatenate([d.weights for d in draws])
    return Samples(
        features=read_only(np.concatenate([d.features for d in draws])),
        labels=np.concatenate(labels),
        classes=classes,
        weights=weights / weights.mean(),
        case=np.repeat(np.arange(len(draws)), sizes),
        patient=np.repeat([patients[d.patient] for d in draws], sizes),
        ppm=method.preparation.ppm if method.takes == "spectra" else None,
        channels=draws[0].signature.channels,
        seed=seed,
        roles=class_roles(classes, graded=False),
    )


def _roles_seen(draws: Sequence[Draw], rows: Samples) -> dict[str, Role]:
    """The roles of classes whose names imply none, from the tissue that their spectra show."""
    shown = {m: np.concatenate([d.landmarks[m] for d in draws]) for m in draws[0].landmarks}
    roles: dict[str, Role] = {}
    for label, name in enumerate(rows.classes):
        if shown and meaning(name) is None:
            held = (m.role for m, on in shown.items() if on[rows.labels == label].mean() > m.share)
            roles[name] = next(held, "low")
    return roles


def _cluster_names(memberships: Array, rows: Samples) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """Match clusters to classes one to one; clusters beyond those join their commonest class."""
    from scipy.optimize import linear_sum_assignment

    count = memberships.shape[1]
    if len(rows.classes) < 2:
        return tuple(range(count)), tuple(f"cluster {number + 1}" for number in range(count))
    known = rows.labels >= 0
    overlap = np.zeros((count, len(rows.classes)))
    np.add.at(overlap, (memberships.argmax(axis=1)[known], rows.labels[known]), rows.weights[known])
    columns = overlap.argmax(axis=1)
    matched, classes = linear_sum_assignment(overlap, maximize=True)
    columns[matched] = classes
    return tuple(columns.tolist()), rows.classes


def _scatter(rows: Samples) -> dict[str, Array]:
    """Some rows of each class, projected on the plane that holds the classes' means.

    Two classes give only a line, and the second axis is then where the rest varies most. Nothing
    is inverted, as it is for a discriminant, which would part a few painted spectra perfectly.
    """
    groups = [np.flatnonzero(rows.labels == label) for label in np.unique(rows.labels)]
    share = max(_SCATTER_POINTS // len(groups), 1)
    chosen = np.concatenate([group[:: -(-len(group) // share)] for group in groups])
    features, labels = rows.features[chosen].astype(float), rows.labels[chosen]
    centre, spread = features.mean(axis=0), features.std(axis=0)
    # The points of a spectrum share one unit, and scaling each would lift the noise.
    is_spectrum = rows.ppm is not None and features.shape[1] == len(rows.ppm)
    scale = np.ones_like(spread) if is_spectrum else np.where(spread > 0, spread, 1)
    rest = (features - centre) / scale
    means = np.array([rest[labels == label].mean(axis=0) for label in np.unique(labels)])
    means = means[np.unique(labels) >= 0]
    axes = []
    for found in range(2):
        axis = _main_axis(means - means.mean(axis=0) if len(means) > found + 1 else rest)
        rest, means = (part - np.outer(part @ axis, axis) for part in (rest, means))
        axes.append(axis / scale)
    scatter = {"centre": centre, "axes": np.transpose(axes), "labels": labels}
    return scatter | {"points": projected(scatter, features).astype(np.float32)}


def projected(scatter: Mapping[str, Array], features: Array) -> Array:
    # A later version of a method may have added features after those that the model knew.
    return (features[:, : len(scatter["centre"])] - scatter["centre"]) @ scatter["axes"]


def _main_axis(rows: Array) -> Array:
    """The leading singular vector, by power iteration: a fit after each stroke has little time."""
    axis = rows[np.linalg.norm(rows, axis=1).argmax()]
    for _ in range(20):
        axis = rows @ axis @ rows
        axis /= max(float(np.linalg.norm(axis)), 1e-12)
    return axis
