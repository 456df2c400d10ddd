"""Reading one case, once, for all the variants of an evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from napari_mrs.data import Case, Volume
from napari_mrs.report import backdrop

from ..cases.channels import scan_columns
from ..cases.loading import load_case
from ..cases.sources import Source
from ..runs.batch import Failure, attempt
from ..runs.fingerprint import fingerprint
from ..runs.shelf import Kept, Shelf
from ..steps.guarded import features_of
from ..steps.preparing import Extracted, prepare_case
from ..steps.sampling import Draw, draw
from .diagnoses import contradicts
from .outcomes import reference
from .variants import Variant


@dataclass(frozen=True, eq=False)
class Part:
    """What one variant needs of one case."""

    prepared: Kept  # with its Reference; shared by the variants that prepare alike
    features: Kept
    draw: Kept[Draw]
    anatomy: Kept[Volume | None]
    scan: str  # a hash of the values, equal for copies
    diagnosis: str | None
    contradicted: bool  # whether the label and the outlines disagree
    simulated: bool


def read_parts(
    source: Source,
    variants: Sequence[Variant],
    training_cases: int,
    cases: int,
    seed: int,
    with_anatomy: bool,
    shelf: Shelf,
) -> list[Part | Failure]:
    """A variant that fails on the case fails alone, or its rivals' scores would suffer too."""
    alike: dict[object, list[Variant]] = {}
    for v in variants:
        alike.setdefault((v.method.takes, v.method.preparation, v.channels), []).append(v)

    def loaded(users: Sequence[Variant]) -> Case:
        columns = {column for v in users for column in scan_columns(v.method, v.channels)}
        return load_case(source, columns | {"truth", "histology", *["anatomy"] * with_anatomy})

    @cache
    def of_all(case: Case) -> tuple[Kept[Volume | None], str]:
        return shelf.keep(backdrop(case) if with_anatomy else None, cases), _scan_hash(case)

    def parts(group: Sequence[Variant]) -> list[Part | Failure]:
        case = loaded(group) if isinstance(whole, Failure) else whole
        prepared = prepare_case(case, group[0].method, group[0].channels)
        known = reference(case, prepared.grid, vote=prepared.voxels.ppm is not None)
        shared = shelf.keep((prepared, known), cases * len(alike))
        facts = (known.label or known.outlined, contradicts(known.label, known.outlined))

        def part(variant: Variant) -> Part:
            features = features_of(variant.method, prepared.voxels)
            drawn = draw(case, Extracted(prepared, features), variant.method, training_cases, seed)
            own = shelf.keep(features, cases * len(variants))
            rows = shelf.keep(drawn, cases * len(variants))
            return Part(shared, own, rows, *of_all(case), *facts, prepared.signature.simulated)

        return [attempt(part, variant) for variant in group]

    whole, found = attempt(loaded, variants), dict[Variant, Part | Failure]()
    for group in alike.values():
        made = attempt(parts, group)
        found |= (
            dict.fromkeys(group, made)
            if isinstance(made, Failure)
            else zip(group, made, strict=True)
        )
    return [found[variant] for variant in variants]


def _scan_hash(case: Case) -> str:
    # Transposed, since images lie that way in memory and so need no copy.
    arrays = [volume.array.T for _, volume in sorted(case.channels.items())]
    if spectra := case.spectra:
        arrays.append(spectra.spectrum if spectra.fid is None else spectra.fid)
    return fingerprint(arrays)
