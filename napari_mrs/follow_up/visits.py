"""From what a user gives for a time point to a visit, with its lesions measured."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_mrs.batch import case_in
from napari_mrs.data import (
    CANDIDATE,
    RESULT_OF,
    UNDETERMINED,
    Case,
    Channel,
    Cohort,
    Entry,
    Grid,
    Identity,
    Names,
    Result,
    Signature,
    Spectra,
    Table,
    Volume,
    is_truth,
    patient_key,
    plain_name,
)
from napari_mrs.errors import InputError, about
from napari_mrs.io import (
    format_of,
    identity_of,
    is_cohort_table,
    read,
    read_cohort,
    read_outline,
    read_result,
    read_summary,
    stem,
)
from napari_mrs.maps import metabolite_maps
from napari_mrs.pipeline import (
    check_one_examination,
    contour_grids,
    find_lesions,
    holds_labels,
    is_ratio,
    load_case,
    load_outline,
    measure,
    own_name,
)
from napari_mrs.volumes import Lesions

One = Result | Case | Entry | Cohort | Volume | Spectra | str | PathLike[str]
Given = One | tuple[One, One] | list[Case]  # A pair is (labels, scan), as `measure` takes them.

CENTRE = ("centre_r_mm", "centre_a_mm", "centre_s_mm")
BOUND, SD = "_bound", "_sd"  # after a ratio's name: where it is a lower bound, and its deviation
_EXPECTED = "a result, a case, a cohort table, an outline or a scan"


class Listed(NamedTuple):
    """One case of a time point, which may not be read yet."""

    name: str
    value: Any
    scan: Any = None  # what `value` is a result or an outline of
    patient: str = ""  # if a table states one

    @property
    def files(self) -> list[Path]:
        parts = (self.value, self.scan)
        lists = (p.inputs if isinstance(p, Entry) else [p] * isinstance(p, Path) for p in parts)
        return [file for files in lists for file in files]


@dataclass(frozen=True, eq=False, repr=False)
class Visit:
    """One time point, in its own voxels and its own place."""

    name: str
    images: Mapping[str, Volume]  # the 3-D channels, and the anatomy
    maps: Mapping[str, Volume]  # metabolite ratios, or a single voxel's class probabilities
    channels: Mapping[str, Channel]  # those that `table` measures
    lesions: Lesions | None  # None if nothing was outlined, which is not the same as no lesion
    table: Table
    result: Result | None
    spectra: Spectra | None
    identities: list[Identity]
    simulated: bool
    remarks: list[str] = field(default_factory=list)

    @property
    def is_spectral(self) -> bool:
        """Whether its lesions are voxels of spectra."""
        if self.result:
            return self.result.voxels is not None
        grid = self.lesions.grid if self.lesions is not None else None
        return bool(self.spectra and (grid is None or grid.matches(self.spectra.grid)))

    @property
    def is_one_voxel(self) -> bool:
        return self.lesions is not None and self.lesions.grid.shape == (1, 1, 1)

    @property
    def is_undetermined(self) -> bool:
        """Whether its result found nothing, and yet could not rule a lesion out."""
        return bool(self.result and self.result.verdict == UNDETERMINED and not self.table)

    @property
    def lists_candidates(self) -> bool:
        return self.lesions is not None and self.lesions.classes == (CANDIDATE,)

    @property
    def signature(self) -> Signature:
        """Its field, echo time and tracers, as far as its scans or its result state them."""
        stated = dict(self.result.provenance.get("scanned_with", {})) if self.result else {}
        tracers = {n: x.header["tracer"] for n, x in self.images.items() if "tracer" in x.header}
        stated["tracers"] = {**stated.get("tracers", {}), **tracers}
        if self.spectra:
            stated |= {"mhz": self.spectra.mhz, "echo_time": self.spectra.echo_time}
        return Signature(self.spectra.nucleus if self.spectra else "1H", **stated)

    @property
    def grid(self) -> Grid:
        if self.lesions is not None:
            return self.lesions.grid
        return next(iter({**self.maps, **self.images}.values())).grid


def listed(given: Given, scans: One | None = None) -> list[Listed]:
    """The cases of a time point. `scans` are those that results or outlines were made from."""
    if isinstance(given, tuple) and len(given) == 2 and scans is None:
        given, scans = given
    cases = _listed(given)
    if scans is None:
        return cases
    offered = _listed(scans)
    by_name = {scan.name.casefold(): scan for scan in offered}
    joined = []
    for case in cases:
        is_only = len(cases) == len(offered) == 1
        if not (scan := offered[0] if is_only else by_name.get(case.name.casefold())):
            raise InputError(f"the scans hold no case named {case.name!r}")
        is_named = isinstance(scan.value, Case | Entry)
        joined.append(
            Listed(scan.name if is_named else case.name, case.value, scan.value, scan.patient)
        )
    return joined


def _listed(given: Any) -> list[Listed]:
    if isinstance(given, str | PathLike):
        return _listed_at(Path(given).expanduser().absolute())
    if isinstance(given, Cohort | list) and len(given):
        return [case for each in given for case in _listed(each)]
    if isinstance(given, Case | Entry):
        return [Listed(given.name, given, patient=given.patient * (given.patient != given.name))]
    if isinstance(given, Result | Volume | Spectra):
        return [Listed(given.name, given)]
    raise InputError(f"expected {_EXPECTED}; got {type(given).__name__}")


def _listed_at(path: Path) -> list[Listed]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    path = path.parent if path.name == "result.json" else path
    folders = [path, *sorted(path.iterdir())] if path.is_dir() else []
    if results := [Listed(s["case"], folder) for folder in folders if (s := read_summary(folder))]:
        return results[:1] if results[0].value == path else results
    if is_cohort_table(table := path / "cohort.csv" if path.is_dir() else path):
        return _listed(read_cohort(table))
    if path.is_dir() and format_of(path) is None:
        return _listed(case_in(path))
    return [Listed(stem(path), path)]


def check_one_patient(before: Listed, after: Listed) -> None:
    """By what two tables state. DICOM headers are compared once they are read."""
    if len({patient_key(case.patient) for case in (before, after) if case.patient}) > 1:
        raise InputError(f"the tables give {before.name} and {after.name} different patients")


def read_visit(given: Listed, order: Names, by_value: bool | None) -> Visit:
    with about(given.name):
        labels, case, remarks = _labels_and_case(given)
        result = labels if isinstance(labels, Result) else None
        channels = case.channels or (result.images if result else {})
        images = {
            name: image
            for name, image in channels.items()
            if image.array.ndim == 3 and RESULT_OF not in image.header
        }
        maps = _maps_of(result, case.spectra)
        voxel = next((x for x in (case.spectra, result) if x and x.grid.shape == (1, 1, 1)), None)
        if voxel:
            labels = Volume(np.ones((1, 1, 1), bool), voxel.affine)
        measured = Case(channels=maps if voxel else images | maps)
        lesions = find_lesions(labels, order=order, by_value=by_value) if labels else None
        if result and not lesions and CANDIDATE in result.maps:
            ranks = Volume(result.maps[CANDIDATE], result.affine)
            lesions = replace(find_lesions(ranks, by_value=True), classes=(CANDIDATE,))
        table = [] if lesions is None else measure(lesions, measured)
    described = {
        name: Channel.named(name, x.unit)
        for name, x in measured.channels.items()
        if name in images or not name.endswith((BOUND, SD))
    }
    if result and not images:
        described |= _stored_channels(result)
        table = [_stored_row(row, result.lesions or []) | row for row in table]
    if result and result.verdict == UNDETERMINED and not voxel:
        remarks.append(f"The result of {given.name} is undetermined. {result.grounds}")
    images |= {"anatomy": case.anatomy} if case.anatomy else {}
    if lesions is None and not (images or maps):
        raise InputError(f"{given.name} holds no outline, 3-D image or spectra to compare")
    parts = [*images.values(), *filter(None, [labels, result, case.spectra])]
    identities = [part.identity for part in parts if isinstance(part, Volume)]
    if case.spectra:
        identities += map(identity_of, given.files)
    return Visit(
        given.name,
        images,
        maps,
        described,
        lesions,
        table,
        result,
        case.spectra,
        identities,
        any(part.simulated for part in parts),
        remarks,
    )


def _labels_and_case(given: Listed) -> tuple[Result | Volume | None, Case, list[str]]:
    if given.scan is not None:
        case = _as_case(_opened(given.scan))
        labels = given.value
        if isinstance(labels, Path):
            is_result = read_summary(labels)
            labels = read_result(labels) if is_result else read_outline(labels, contour_grids(case))
        if not isinstance(labels, Result | Volume):
            raise InputError(
                "this visit is a scan already; add scans only to a result or an outline"
            )
        if isinstance(labels, Volume):
            entry = given.scan if isinstance(given.scan, Entry) else None
            check_one_examination(replace(case, truth={"the outline": labels}), entry)
        return labels, case, []
    value = _opened(given.value)
    if isinstance(value, Result) or (isinstance(value, Volume) and _is_outline(value)):
        return value, Case(), []
    case = _as_case(value)
    readers = [*filter(is_truth, value.files)] if isinstance(value, Entry) else [*case.truth]
    if not readers:
        return None, case, []
    reader = "truth" if "truth" in readers else readers[0]
    remarks = [f"Of the outlines of {given.name}, {reader} is used."] * (len(readers) > 1)
    if not isinstance(value, Entry):
        return case.truth[reader], case, remarks
    outline = load_outline(value, reader, contour_grids(case))
    check_one_examination(replace(case, truth={reader: outline}), value)
    return outline, case, remarks


def _opened(value: Any) -> Any:
    if not isinstance(value, Path):
        return value
    return read_result(value) if read_summary(value) else read(value)


def _is_outline(volume: Volume) -> bool:
    return bool(volume.classes) or volume.array.dtype == bool or holds_labels(volume)


def _as_case(scan: Any) -> Case:
    if isinstance(scan, Entry):
        return load_case(scan, [*scan.channels, "anatomy", "spectra"])
    if isinstance(scan, Spectra):
        return Case(scan.name, spectra=scan)
    if isinstance(scan, Volume):
        return Case(scan.name, channels={plain_name(own_name(scan)): scan})
    if not isinstance(scan, Case):
        raise InputError(f"expected a scan or a case; got a {type(scan).__name__}")
    return scan


def _maps_of(result: Result | None, spectra: Spectra | None) -> dict[str, Volume]:
    """Metabolite ratios and where they are bounds: a result's own, or else newly fitted.

    A single voxel also has their deviations, and its result's class probabilities.
    """
    if (scan := result or spectra) is None:
        return {}
    is_one = scan.grid.shape == (1, 1, 1)

    def ratios(maps: Mapping[str, Any]) -> dict[str, Any]:
        plain = {name: name.removesuffix(BOUND).removesuffix(SD * is_one) for name in maps}
        return {name: own for name, own in maps.items() if is_ratio(plain[name])}

    arrays = ratios(result.maps) if result else {}
    fitted = ratios(metabolite_maps(spectra)) if spectra and not arrays else {}
    if result and is_one:
        row = ratios(result.voxels[0]) if result.voxels else {}
        arrays = {name: np.full((1, 1, 1), value, float) for name, value in row.items()} | arrays
        arrays |= {f"p_{n}": result.probabilities[..., at] for at, n in enumerate(result.classes)}
    return fitted | {name: Volume(own, scan.affine, name=name) for name, own in arrays.items()}


def _stored_channels(result: Result) -> dict[str, Channel]:
    """A result's folder holds no images, but says what they were and what its lesions measured."""
    found = {}
    for name, summary in result.provenance.get("read_as", {}).items():
        unit = re.search(", in ([^,]+),", summary)
        found[name] = Channel.named(name, unit and unit[1])
    return found


def _stored_row(row: Mapping[str, Any], stored: Table) -> dict[str, Any]:
    """The stored row of the same size and place, if there is one."""
    keys = [key for key in row if key == "volume_ml" or key.startswith("centre_")]

    def is_same(other: Mapping[str, Any]) -> bool:
        return all(
            abs(other[key] - row[key]) < 0.01 + 1e-4 * abs(row[key])
            for key in keys
            if other.get(key)
        )

    # Its number is tried first, which is nearly always right.
    return next(filter(is_same, [*stored[row["lesion"] - 1 : row["lesion"]], *stored]), {})
