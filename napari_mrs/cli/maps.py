"""``napari-mrs map``: one image from others, or from spectra."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

import napari_mrs as mrs
from napari_mrs.errors import InputError

from . import options as o
from .options import with_groups

app = Typer(
    help="Derive a map: adc, tofts, suv, metabolites, peak or quality.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Input = Annotated[Path, Argument(metavar="INPUT")]
Inputs = Annotated[
    list[Path], Argument(metavar="INPUT...", help="A series, or its images in order.")
]
File = Annotated[Path, Option("--output", "-o", metavar="FILE", help="The NIfTI file to write.")]
Mask = Annotated[Path | None, Option(metavar="FILE", help="The region to analyse.")]

_PLOT = "fit.png"
_ASSUMED = {
    "relaxivity": "a relaxivity of {:g} /(mM s)",
    "haematocrit": "a haematocrit of {:g}",
    "blood_t1_ms": "a blood T1 of {:.0f} ms",
    "input_function": "{}'s population input function",
}


@app.command()
@with_groups
def adc(
    images: Inputs,
    output: File,
    *,
    b_values: Annotated[
        str | None, Option(metavar="B1,B2", help="The b-values in s/mm², if the files lack them.")
    ] = None,
    selected: o.Selected,
    overwrite: o.Overwrite = False,
) -> None:
    """The apparent diffusion coefficient, in 1e-6 mm²/s."""
    _check([output], images, overwrite)
    volume = mrs.adc_map(images, b_values=_numbers(b_values, "--b-values"), **selected)
    _write({output: volume})


@app.command()
@with_groups
def tofts(
    images: Inputs,
    output: o.Folder,
    *,
    t1_ms: Annotated[float | None, Option(help="The tissue's T1 before contrast.")] = None,
    t1_map: Annotated[
        Path | None, Option(metavar="FILE", help="A map of T1, in place of --t1-ms.")
    ] = None,
    tr_ms: Annotated[float | None, Option(help="The repetition time, if not the header's.")] = None,
    flip_deg: Annotated[float | None, Option(help="The flip angle, if not the header's.")] = None,
    frame_s: Annotated[float | None, Option(help="The time between frames.")] = None,
    times_s: Annotated[
        str | None, Option(metavar="T1,T2", help="Each frame's time, if they are uneven.")
    ] = None,
    relaxivity: Annotated[
        float | None, Option(help="The contrast agent's r1 in 1/(mM s); 4 by default.")
    ] = None,
    haematocrit: Annotated[float | None, Option(help="As a fraction; 0.42 by default.")] = None,
    aif: Annotated[
        Path | None,
        Option(metavar="FILE", help="The arterial input function; Parker's by default."),
    ] = None,
    aif_kind: Annotated[
        Literal["blood", "plasma"] | None,
        Option(case_sensitive=False, help="What --aif holds, if its heading does not say."),
    ] = None,
    artery: Annotated[
        Path | None, Option(metavar="FILE", help="A label image of an artery, in place of --aif.")
    ] = None,
    blood_t1_ms: Annotated[float | None, Option(help="The T1 of blood in that artery.")] = None,
    arrival_s: Annotated[
        float | None, Option(help="When the bolus arrives; fitted by default.")
    ] = None,
    mask: Mask = None,
    selected: o.Selected,
    overwrite: o.Overwrite = False,
) -> None:
    """Ktrans, Kep, ve and the fit's error, by the standard Tofts model."""
    paths = {name: output / f"{name}.nii.gz" for name in ("ktrans", "kep", "ve", "fit_error")}
    _check(paths.values(), [*images, t1_map, artery, mask], overwrite)
    maps = mrs.tofts_maps(
        images,
        t1_ms=t1_ms,
        t1_map=t1_map,
        tr_ms=tr_ms,
        flip_deg=flip_deg,
        frame_s=frame_s,
        times_s=_numbers(times_s, "--times-s"),
        relaxivity=relaxivity,
        haematocrit=haematocrit,
        aif=aif,
        aif_kind=aif_kind,
        artery=artery,
        blood_t1_ms=blood_t1_ms,
        arrival_s=arrival_s,
        mask=mask,
        **selected,
    )
    used = maps["ktrans"].header
    if assumed := [_ASSUMED[name].format(used[name]) for name in used["assumed"]]:
        print(f"Not stated, and so assumed: {'; '.join(assumed)}.")
    _write({path: maps[name] for name, path in paths.items()})


@app.command()
@with_groups
def suv(
    pet: Input,
    output: File,
    *,
    weight_kg: Annotated[float | None, Option(help="The patient's weight.")] = None,
    dose_mbq: Annotated[float | None, Option(help="The activity at injection.")] = None,
    injection_time: Annotated[
        str | None,
        Option(metavar="HH:MM[:SS]", help="The time of injection, by the scanner's clock."),
    ] = None,
    uptake_min: Annotated[
        float | None, Option(help="The time from injection to the scan's start.")
    ] = None,
    half_life_s: Annotated[float | None, Option(help="The nuclide's half-life.")] = None,
    selected: o.Selected,
    overwrite: o.Overwrite = False,
) -> None:
    """Body-weight SUV from PET. A value that you give overrides the headers."""
    _check([output], [pet], overwrite)
    volume = mrs.suv_map(
        pet,
        weight_kg=weight_kg,
        dose_mbq=dose_mbq,
        injection_time=injection_time,
        uptake_min=uptake_min,
        half_life_s=half_life_s,
        **selected,
    )
    _write({output: volume})


@app.command()
@with_groups
def metabolites(
    spectra: Input,
    output: o.Folder,
    *,
    basis: Annotated[
        Path | None,
        Option(metavar="FILE", help="A basis set's file or folder. By default one is simulated."),
    ] = None,
    sequence: Annotated[
        str | None, Option(metavar="NAME", help="press, steam or slaser, if the file lacks it.")
    ] = None,
    water_mm: Annotated[
        float | None, Option(help="The tissue's water concentration, to scale to mM.")
    ] = None,
    water_t1: Annotated[float | None, Option(help="The water's T1 in s.")] = None,
    water_t2: Annotated[float | None, Option(help="The water's T2 in s.")] = None,
    metabolite_t1: Annotated[float | None, Option(help="The metabolites' T1 in s.")] = None,
    metabolite_t2: Annotated[float | None, Option(help="The metabolites' T2 in s.")] = None,
    repetition_time: Annotated[float | None, Option(help="TR in s, if not the header's.")] = None,
    mask: Mask = None,
    settings: o.Settings,
    stated: o.StatedOfOne,
    overwrite: o.Overwrite = False,
) -> None:
    """Fit the metabolites: their amounts and ratios, with standard deviations.

    A grid gives a table and maps. A single voxel gives a table and a plot of its fit.
    """
    from napari_mrs.inspection import VoxelFit, fit_in_words, metabolite_table
    from napari_mrs.io import publish, staging, write_table

    inputs, table = [spectra, basis, mask, stated.get("water")], output / "metabolites.csv"
    _check([], inputs, overwrite, table)
    assumed = o.given(
        water_mm=water_mm,
        water_t1=water_t1,
        water_t2=water_t2,
        metabolite_t1=metabolite_t1,
        metabolite_t2=metabolite_t2,
        repetition_time=repetition_time,
    )
    scan = _spectra(spectra, stated)
    clean = _prepared(scan, mask, settings | {"basis": basis, "sequence": sequence})
    maps, others = mrs.metabolite_maps(clean, **assumed), ""
    with staging(output) as aside:
        write_table(metabolite_table(maps, clean), (draft := aside / "fit") / table.name)
        if scan.grid.shape != (1, 1, 1):
            # A user's basis names some of the maps, but only their letters and digits are kept.
            for key, volume in maps.items():
                mrs.save(volume, draft / f"{key}.nii.gz")
            others = ", and a map of each column"
        elif clean.spectrum.any():
            fit = VoxelFit.of(scan, clean, (0, 0, 0), scan.name + " (simulated)" * scan.simulated)
            others = f" and {output / mrs.save_plot(fit.plot(), draft / _PLOT).name}"
        old = _files_of_fit(table)
        _check([], inputs, overwrite, *old, *(output / file.name for file in draft.iterdir()))
        publish(draft, output, old, last=table.name)
    print(*fit_in_words(maps, clean), sep="\n")
    print(f"Wrote {table}{others}")


def _files_of_fit(table: Path) -> list[Path]:
    """What an earlier fit wrote. Left beside a new table, it would pass for the new scan's."""
    from napari_mrs.io import read_rows

    if not table.exists():
        return []
    keys = [column.removesuffix("_sd") for column in read_rows(table)[0] if column.endswith("_sd")]
    names = {f"{key}{end}.nii.gz" for key in keys for end in ("", "_sd", "_bound")}
    return [file for file in table.parent.iterdir() if file.name in {*names, _PLOT, table.name}]


@app.command()
@with_groups
def peak(
    spectra: Input,
    output: File,
    *,
    peak: Annotated[str, Option(help="A peak, range or ratio: cho, 3.1-3.3, cho/cr.")] = "cho/naa",
    mask: Mask = None,
    settings: o.Settings,
    stated: o.StatedOfOne,
    overwrite: o.Overwrite = False,
) -> None:
    """A fitted peak or the area of a ppm range, or the ratio of two."""
    _check([output], [spectra, mask, stated.get("water")], overwrite)
    clean = _prepared(_spectra(spectra, stated), mask, settings)
    _write({output: (volume := mrs.peak_map(clean, peak))})
    if bounds := volume.header.get("lower_bounds"):
        print(f"In {len(bounds)} voxels it is a lower bound: the denominator was not detected.")


@app.command()
@with_groups
def quality(
    spectra: Input,
    output: o.Folder,
    *,
    mask: Mask = None,
    settings: o.Settings,
    stated: o.StatedOfOne,
    overwrite: o.Overwrite = False,
) -> None:
    """SNR, linewidth, phase, shift, and why a voxel is left out."""
    clean = _prepared(_spectra(spectra, stated), mask, settings)
    maps = {output / f"{name}.nii.gz": volume for name, volume in mrs.quality_maps(clean).items()}
    _check(maps, [spectra, mask, stated.get("water")], overwrite)
    _write(maps)


def _spectra(path: Path, stated: o.Keywords) -> Any:
    if not isinstance(scan := mrs.read(path, **stated), mrs.Spectra):
        raise InputError(f"{path}: expected spectra; found an image")
    return scan


def _prepared(scan: Any, mask: Path | None, settings: o.Keywords) -> Any:
    from napari_mrs.io import read_outline

    inside = read_outline(mask, scan.grid) if mask else None
    return mrs.preprocess(scan, inside, **settings)


def _numbers(text: str | None, option: str) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"{option} must be numbers separated by commas; got {text!r}") from None


def _check(
    outputs: Iterable[Path], inputs: Iterable[Path | None], overwrite: bool, *others: Path
) -> None:
    """`outputs` are NIfTI files, and `others` any further files to write."""
    from napari_mrs.batch import check_not_inputs
    from napari_mrs.io import check_free
    from napari_mrs.pipeline import check_nifti_name

    check_not_inputs([*(outputs := list(outputs)), *others], filter(None, inputs))
    for output in outputs:
        check_nifti_name(output)
    for output in (*outputs, *others):
        check_free(output, overwrite)


def _write(volumes: Mapping[Path, Any]) -> None:
    for path, volume in volumes.items():
        print(f"Wrote {mrs.save(volume, path, overwrite=True)}")
