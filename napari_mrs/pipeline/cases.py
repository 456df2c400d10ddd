"""From what a user gives (a table, cases, a scan) to cases in memory."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any

from napari_mrs.data import Case, Cohort, Entry, Grid, Model, Source, Spectra, Volume, is_truth
from napari_mrs.errors import InputError
from napari_mrs.io import identity_of, read, read_cohort, read_outline, stem
from napari_mrs.methods import Method
from napari_mrs.spectra import preset_for

from .channels import channel_name, own_name
from .corrections import read_choices
from .labels import named_outline

Scan = Case | Entry | Spectra | Volume
Cases = Cohort | Iterable[Scan] | Scan | str | PathLike[str]


def as_source(scan: Scan) -> Source:
    if isinstance(scan, Spectra):
        return Case(scan.name, spectra=scan)
    if isinstance(scan, Volume):
        return Case(scan.name, channels={own_name(scan): scan})
    if isinstance(scan, Case | Entry):
        return scan
    raise InputError(f"expected Spectra, a Volume or a Case; got {type(scan).__name__}")


def as_sources(cases: Cases) -> list[Source]:
    if isinstance(cases, str | PathLike):
        cases = read_cohort(cases)
    sources = [as_source(scan) for scan in (cases if isinstance(cases, Iterable) else [cases])]
    if not sources:
        raise InputError("there are no cases")
    return sources


def check_distinct(sources: Sequence[Source]) -> None:
    counts = Counter(source.name.casefold() for source in sources)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"each case needs a name of its own; several are named {twice[0]!r}")


def for_field(method: Method, sources: Sequence[Source]) -> Method:
    """If the method follows the field, give it the preset of the first readable spectra."""
    for source in sources if method.follows_field else ():
        with suppress(InputError):  # It is reported when the case is worked on.
            if spectra := load_case(source, ["spectra"]).spectra:
                # A sample's table may state no field, and it then keeps the method's own preset.
                preset = preset_for(spectra).name if spectra.mhz else method.preparation.preset
                return method.with_settings(preset=preset)
    return method


def load_case(source: Source, columns: Collection[str] | None = None) -> Case:
    """Read the files of one case of a cohort.

    Parameters
    ----------
    source
        A row of a cohort, as in ``cohort[0]`` or ``cohort["p01"]``.
    columns
        The columns to read, where ``"truth"`` stands for every reader's. By default, all.
    """
    if isinstance(source, Case):
        return source

    def wanted(column: str) -> bool:
        kind = "truth" if is_truth(column) else column
        return column in source.files and (columns is None or kind in columns)

    spectra = _spectra(source) if wanted("spectra") else None
    anatomy = _image(source, "anatomy") if wanted("anatomy") else None
    channels = {name: _image(source, name) for name in source.channels if wanted(name)}
    # Contours have no grid of their own, so they are drawn on that of the case's first image.
    scan = next(filter(None, (*channels.values(), anatomy, spectra)), None)

    def outline(column: str) -> Volume:
        return load_outline(source, column, scan.grid if scan else {})

    case = Case(
        name=source.name,
        patient=source.patient,
        spectra=spectra,
        channels=channels,
        anatomy=anatomy,
        mask=outline("mask") if wanted("mask") else None,
        truth={c: outline(c) for c in source.files if is_truth(c) and wanted(c)},
        histology=outline("histology") if wanted("histology") else None,
        label=source.label,
        notes=source.notes,
        patient_code=source.patient_code,
    )
    check_one_examination(case, source)
    return case


def check_one_examination(case: Case, entry: Entry | None = None) -> None:
    """Refuse DICOM files of two patients, or whose positions are not measured from one origin."""
    if entry and entry.is_registered:
        return
    images = {"anatomy": case.anatomy, **case.channels, "mask": case.mask, **case.truth}
    images["histology"] = case.histology
    known = {column: image.identity for column, image in images.items() if image}
    if entry and case.spectra and any(map(any, known.values())):
        known = {"spectra": identity_of(entry.files["spectra"]), **known}
    for (first, ours), (second, theirs) in combinations(known.items(), 2):
        if differences := ours.differences(theirs):
            raise InputError(
                f"{second} has another {' and '.join(differences)} than {first}. If they are one "
                "patient's and lie in the same space, give the table a column 'registered' with yes"
            )


def load_outline(entry: Entry, column: str, grid: Grid | Mapping[Grid, str]) -> Volume:
    """A mask or truth. `grid` is for contours, as `read_outline` takes it."""
    volume = read_outline(entry.files[column], grid, entry.stated_for(column)["select"])
    volume = replace(volume, name=column)
    return volume if column == "mask" else named_outline(volume, entry.outline_classes)


def _spectra(entry: Entry) -> Spectra:
    scan = read(entry.files["spectra"], **entry.stated_for("spectra"))
    if not isinstance(scan, Spectra):
        raise InputError(f"{entry.files['spectra']}: expected spectra; found an image")
    if path := entry.files.get("corrections"):
        scan = read_choices(path, scan).applied_to(scan)
    return replace(scan, name=entry.name)


def _image(entry: Entry, column: str) -> Volume:
    path: Path = entry.files[column]
    scan = read(path, **entry.stated_for(column))
    if not isinstance(scan, Volume):
        raise InputError(f"{path}: expected an image as {column}; found spectra")
    # A unit in the file was written for those very values, so it wins over the table's.
    unit = scan.unit or entry.units.get(column)
    direction = entry.directions.get(column, scan.direction)
    return replace(scan, name=column, unit=unit, direction=direction)


def lone_scan(
    path: Path, user: Model | Method, stated: Mapping[str, Any], others: Mapping[str, Path | None]
) -> Entry:
    """One file as a case for a model or method. An image's channel is named by `channel_name`."""
    method = user.method if isinstance(user, Model) else user
    column = "spectra"
    if method.takes == "volumes":
        if not isinstance(image := read(path, **stated), Volume):
            raise InputError(f"{path}: {method.name} takes images; found spectra")
        column = channel_name(image, user)
    files = {column: path} | {role: file for role, file in others.items() if file}
    return Entry(stem(path), stem(path), {c: f.absolute() for c, f in files.items()}, stated=stated)
