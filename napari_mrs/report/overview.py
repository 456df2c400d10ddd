"""A cohort on one page: its totals, mean spectra, what was rejected, and a row for each case."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from textwrap import shorten
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

import numpy as np
from markupsafe import Markup

from napari_mrs.data import SIMULATED_SCAN, UNDETERMINED, LeftOut, left_out_colour, pattern_of

from .charts import Line, spectrum_chart, spectrum_thumbnail
from .lesion_pictures import Key
from .pages import render
from .preview import Preview
from .spectra_pages import on_paper
from .svg import css
from .tables import Column, counted, figures, heading_of, pet_channels, ratio_name

_MOST_CASES = 5_000
_EXAMPLES = 8  # of each reason
_MOST_CLASSES, _MOST_CHANNELS, _MOST_NOTES = 4, 3, 2
_OWN = ("case", "verdict", "status", "message", "remarks", "patient", "folder", "finding")
_RATIOS = "tcho_tnaa", "tcho_tcr", "tnaa_tcr"
_HEADINGS = {
    "lesions": ("Lesions", ""),
    "candidates": ("Candidates", ""),
    "voxels": ("Voxels", "classified"),
    "snr": ("SNR", ""),
    "linewidth_hz": ("Linewidth", "Hz"),
    **{ratio: (ratio_name(ratio), "") for ratio in _RATIOS},
    "tcho_tnaa_max": (ratio_name("tcho_tnaa"), "lesions' max"),
}


@dataclass(frozen=True, eq=False)
class Listed:
    """A row of ``cases.csv``, with the preview and the report of its case if it has them."""

    row: Mapping[str, Any]
    preview: Preview
    report: str  # its path from the overview's folder
    by: Literal["verdict", "reader"] = "verdict"

    @property
    def name(self) -> str:
        return self.row["case"]

    @property
    def link(self) -> str | None:
        return quote(self.report) if self.row["status"] == "ok" else None

    @property
    def has_failed(self) -> bool:
        return self.row["status"] == "failed"

    @property
    def group(self) -> str:
        """Its verdict or reader, or why it has none."""
        return self.row[self.by] if self.row["status"] == "ok" else self.row["status"]

    @property
    def finding(self) -> str:
        if self.row["status"] != "ok":
            return f"{self.row['status'].capitalize()}: {self.row.get('message') or ''}"
        return self.preview.get("finding") or self.group

    @property
    def why(self) -> str:
        """What an indeterminate finding rests on, unless it says so itself."""
        return self.row.get("message") or "" if self.finding == "Indeterminate" else ""

    @property
    def numbers(self) -> Mapping[str, Any]:
        return self.preview.get("numbers", {})

    @cached_property
    def picture(self) -> Markup:
        if url := self.preview.get("picture"):
            return Markup('<img src="{}" alt="" loading="lazy">').format(url)
        spectra = [
            *self.preview.get("means", {}).values(),
            *self.preview.get("rejected", {}).values(),
        ]
        return spectrum_thumbnail(np.array(spectra[0]["spectrum"])) if spectra else Markup()


class _Mean(NamedTuple):
    key: Key
    about: str
    chart: Markup


class _Gallery(NamedTuple):
    key: Key
    about: str
    examples: list[tuple[Listed, Markup, str]]


def overview(cases: Sequence[Listed], tables: Sequence[str]) -> str:
    """`tables` are the names of the CSV files beside it."""
    script = files(__package__).joinpath("templates/sorting.js").read_text(encoding="utf-8")
    digest = hashlib.sha256(script.encode()).digest()
    numbers, listed = _chosen(cases), cases[:_MOST_CASES]
    method = next((m for case in cases if (m := case.preview.get("method"))), None)
    noun = counted(len({case.name for case in cases}), "case")
    has_planes = any("picture" in case.preview for case in cases)
    return render(
        "overview.html",
        title=f"{noun} mapped by {method}" if method else noun,
        headline=_headline(cases),
        warnings=_warnings(cases),
        files=tables,
        groups=_groups(cases, numbers),
        means=[*_means(cases)],
        is_spectral=any("ppm" in case.preview for case in cases),
        galleries=[*_rejected(cases)] or [*_undetermined(cases)],
        cases=listed,
        count=len(cases),
        picture_width=64 if has_planes else 114,
        columns=[*_words(listed), *(_column(listed, *each) for each in numbers.items())],
        script=Markup(script),
        script_hash=base64.b64encode(digest).decode(),
    )


def _by_group(cases: Sequence[Listed]) -> dict[str, list[Listed]]:
    """The classes in their order, and then the cases that have none."""
    classes = next((own for case in cases if (own := case.preview.get("classes"))), ())
    groups: dict[str, list[Listed]] = {name: [] for name in classes}
    for case in sorted(cases, key=lambda case: case.row["status"] != "ok"):
        groups.setdefault(case.group, []).append(case)
    return {name: own for name, own in groups.items() if own}


def _headline(cases: Sequence[Listed]) -> str:
    if cases[0].by == "verdict":
        classes = {name for case in cases for name in case.preview.get("classes", ())}
        return " · ".join(
            f"{pattern_of(name) if name in classes else _worded(name).capitalize()} in {len(own):,}"
            for name, own in _by_group(cases).items()
        )
    done = [case for case in cases if case.row["status"] == "ok"]
    lesions = sum(case.numbers["lesions"] for case in done)
    return f"{counted(lesions, 'lesion')} in {counted(len(done), 'outline')}"


def _worded(group: str) -> str:
    return "indeterminate" if group == UNDETERMINED else group


def _warnings(cases: Sequence[Listed]) -> list[str]:
    warnings = []
    simulated = [case.preview for case in cases if case.preview.get("simulated")]
    if not all(preview.get(SIMULATED_SCAN) for preview in simulated):
        warnings.append("The model was trained on simulated data. Do not rely on it for patients.")
    elif simulated:
        warnings.append("These data are simulated.")
    remarked = [
        [
            remark
            for remark in (case.row.get("remarks") or "").split("; ")
            if "simulated" not in remark
        ]
        for case in cases
    ]
    if counts := Counter(remark for own in remarked for remark in own if remark):
        count, commonest = sum(map(any, remarked)), counts.most_common(1)[0][0]
        which = "have remarks in cases.csv, such as" if len(counts) > 1 else "have the remark"
        warnings.append(f"{count:,} of the cases {which}: {commonest}.")
    return warnings


def _chosen(cases: Sequence[Listed]) -> dict[str, tuple[str, str]]:
    """The numbers that the page shows, each with its heading and unit."""
    known = {name: v for case in cases for name, v in case.numbers.items() if v is not None}
    chances = [name for name in known if name.startswith("p_") and "snr" in known]
    pets = pet_channels(known)
    means = [n for n in known if n.endswith("_mean") and n.removesuffix("_mean") not in pets]
    names = [
        "voxels",
        *chances[:_MOST_CLASSES] * ("voxels" not in known),
        "lesions",
        "candidates",
        *(
            ["volume_ml"]
            if "lesions" in known
            else [n for n in known if n.endswith("_ml")][:_MOST_CLASSES]
        ),
        *(f"{name}_{what}" for name in pets[:1] for what in ("max", "suvpeak", "mean", "tlg")),
        *means[:_MOST_CHANNELS] * ("snr" not in known),
        "tcho_tnaa_max",
        *_RATIOS,
        "snr",
        "linewidth_hz",
    ]
    headings = _HEADINGS | {name: (name[2:], "probability") for name in chances}
    if "voxels" in known:
        headings |= {ratio: (ratio_name(ratio), "median") for ratio in _RATIOS}
    return {name: headings.get(name) or heading_of(name, known) for name in names if name in known}


def _column(cases: Sequence[Listed], name: str, heading: tuple[str, str]) -> Column:
    def cell(numbers: Mapping[str, Any]) -> str:
        if (value := numbers.get(name)) is None:
            return ""
        written = f"{value:.2f}" if heading[1] == "probability" else figures(value)
        return "> " * bool(numbers.get(f"{name}_bound")) + written

    return Column(*heading, [cell(case.numbers) for case in cases])


def _words(cases: Sequence[Listed]) -> Iterator[Column]:
    """The reader, the label and the first of the user's notes."""
    numbers = {name for case in cases for name in case.numbers}
    names = dict.fromkeys(name for case in cases for name, value in case.row.items() if value)
    names = dict.fromkeys(name for name in names if name not in numbers and name not in _OWN)
    for name in [*names][: _MOST_NOTES + 1]:
        yield Column(name, "", [str(case.row.get(name) or "")[:60] for case in cases], True)


def _groups(cases: Sequence[Listed], numbers: Mapping[str, tuple[str, str]]) -> list[Column]:
    def cell(own: Sequence[Listed], name: str) -> str:
        values = [value for case in own if (value := case.numbers.get(name)) is not None]
        if not values:
            return ""
        low, middle, high = np.quantile(values, [0.25, 0.5, 0.75]).tolist()
        write = "{:g}".format if isinstance(values[0], int) else figures
        is_bound = any(
            case.numbers.get(f"{name}_bound") and case.numbers[name] <= middle
            for case in own
            if case.numbers.get(name) is not None
        )
        return "> " * is_bound + write(middle) + f" ({write(low)}–{write(high)})" * (high > low)

    groups = _by_group(cases)
    columns = [
        Column(cases[0].by.capitalize(), "", [*map(_worded, groups)], True),
        Column("Cases", "", [figures(len(own)) for own in groups.values()]),
    ]
    return columns + [
        Column(*heading, [cell(own, name) for own in groups.values()])
        for name, heading in numbers.items()
        if heading[1] != "probability"
    ]


def _means(cases: Sequence[Listed]) -> Iterator[_Mean]:
    previews = [case.preview for case in cases if case.preview.get("means")]
    if not previews:
        return
    classes, found = tuple(previews[0]["classes"]), {}
    for name, colour in zip(classes, on_paper(classes), strict=True):
        if own := [preview["means"][name] for preview in previews if name in preview["means"]]:
            spectra = np.array([each["spectrum"] for each in own])
            count = sum(each["count"] for each in own)
            about = f"{count:,} spectra of " * (count > len(own)) + counted(len(own), "case")
            band = Line(np.quantile(spectra, [0.1, 0.9], axis=0), css(colour))
            found[name] = colour, about, [band, Line(spectra.mean(axis=0), css(colour), 1.2)]
    drawn = np.hstack([line.values.ravel() for *_, lines in found.values() for line in lines])
    for name, (colour, about, lines) in found.items():
        first, last = previews[0]["ppm"]
        ppm = np.linspace(first, last, len(lines[1].values))
        limits = drawn.min(), drawn.max()
        chart = spectrum_chart(ppm, lines, previews[0]["peaks"], limits=limits)
        yield _Mean(Key(name, colour), about, chart)


def _rejected(cases: Sequence[Listed]) -> Iterator[_Gallery]:
    by_reason = defaultdict(list)
    for case in cases:
        for reason, own in case.preview.get("rejected", {}).items():
            by_reason[LeftOut[reason]].append((case, own))
    for reason, found in sorted(by_reason.items()):
        count = sum(own["count"] for _, own in found)
        about = f"{count:,} spectra in " * (count > len(found)) + _of_cases(len(found))
        examples = [
            (
                case,
                spectrum_thumbnail(np.array(own["spectrum"])),
                f"1 of {own['count']}" * (own["count"] > 1),
            )
            for case, own in _spread_over(found)
        ]
        yield _Gallery(Key(reason.words, left_out_colour(reason)), about, examples)


def _undetermined(cases: Sequence[Listed]) -> Iterator[_Gallery]:
    found = [case for case in cases if case.why]
    if found:
        examples = [
            (case, case.picture, shorten(case.why, 110, placeholder=" …"))
            for case in _spread_over(found)
        ]
        key = Key(_worded(UNDETERMINED), left_out_colour(LeftOut.UNFAMILIAR))
        yield _Gallery(key, _of_cases(len(found)), examples)


def _of_cases(count: int) -> str:
    return counted(count, "case") + f", of which {_EXAMPLES} are shown" * (count > _EXAMPLES)


def _spread_over(found: Sequence[Any]) -> list[Any]:
    return [found[int(at)] for at in np.linspace(0, len(found) - 1, min(len(found), _EXAMPLES))]
