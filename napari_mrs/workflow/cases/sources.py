"""From what a user gives (a table, cases, a scan) to a list of cases, read or not."""

from collections import Counter
from collections.abc import Iterable, Sequence
from os import PathLike

from napari_mrs.data import Case, Cohort, Entry, Spectra, Volume
from napari_mrs.errors import InputError
from napari_mrs.io import read_cohort

Source = Case | Entry
Scan = Case | Entry | Spectra | Volume
Cases = Cohort | Iterable[Scan] | Scan | str | PathLike[str]
Names = Sequence[str] | str | None  # of channels or classes: a list, or "a,b"


def as_source(scan: Scan) -> Source:
    if isinstance(scan, Spectra):
        return Case(scan.name, spectra=scan)
    if isinstance(scan, Volume):
        return Case(scan.name, channels={scan.name: scan})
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


def has_spectra(source: Source) -> bool:
    return "spectra" in source.files if isinstance(source, Entry) else source.spectra is not None
