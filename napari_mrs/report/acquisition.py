"""What the consensus on reporting MRS (MRSinMRS, Lin 2021) asks for, as far as it is known."""

from collections.abc import Iterator

import numpy as np

from napari_mrs.data import Array, LeftOut, Result, Spectra
from napari_mrs.spectra import DETECTED, PRESETS, SEQUENCES, amounts_in_mm, scaling_in_words

_MHZ_PER_TESLA = 42.577
_LIMITS = {
    "min_snr": "an SNR under {:g}",
    "max_linewidth_ppm": "a linewidth over {:g} ppm",
    "max_water": "residual water over {:g} times the tallest peak",
    "max_lipid": "outside lipid over {:g} times the voxel's signal",
}


def field(scan: Spectra) -> str | None:
    return f"{scan.mhz / _MHZ_PER_TESLA:.1f} T, {scan.mhz:.1f} MHz" if scan.mhz else None


def milliseconds(seconds: float | None) -> str | None:
    return f"{1000 * seconds:.6g} ms" if seconds else None


def sequence(scan: Spectra) -> str | None:
    name = scan.header.get("sequence")
    return SEQUENCES.get(name.lower(), name) if name else None


def size_mm(affine: Array) -> str:
    return " × ".join(f"{size:.3g}" for size in np.linalg.norm(affine[:3, :3], axis=0)) + " mm"


def spread(values: Array, unit: str = "") -> str | None:
    """A lone value, or the median and quartiles of several."""
    if not (known := values[np.isfinite(values)]).size:
        return None
    low, middle, high = (
        f"{q:.0f}" if q >= 20 else f"{q:.1f}" for q in np.quantile(known, [0.25, 0.5, 0.75])
    )
    return middle + unit if known.size == 1 else f"{middle}{unit} (quartiles {low} to {high})"


def paragraph(result: Result) -> str:
    """Hardware, acquisition, analysis and quality, and then what the author still has to add."""
    scan, prepared = result.scans.spectra, result.scans.prepared
    if scan is None or prepared is None:
        return ""
    sentences = [*_acquired(scan), *_analysed(result, prepared), *_quality(result)]
    header, is_grid = scan.header, result.labels.size > 1
    known = {
        "field strength": scan.mhz,
        "scanner model": all(_scanner(scan)),
        "its software version": False,
        "coil": False,
        "sequence": sequence(scan),
        "TR": header.get("repetition_time"),
        "TE": scan.echo_time,
        "voxel size": scan.affine is not None,
        "anatomical location": False,
        "number of averages": "dyn" in scan.dims,
        "k-space sampling and acceleration": not is_grid,
        "methods of shimming, water suppression and motion correction": False,
    }
    missing = ", ".join(name for name, value in known.items() if not value)
    return " ".join([*sentences, f"[Still to add: {missing}.]"])


def _scanner(scan: Spectra) -> list[str]:
    return [scan.header.get(key, "") for key in ("Manufacturer", "ManufacturersModelName")]


def _acquired(scan: Spectra) -> Iterator[str]:
    header, grid, sizes = scan.header, scan.grid, dict(zip(scan.dims, scan.shape[3:], strict=False))
    is_grid = grid.shape != (1, 1, 1)
    scanner = " ".join(_scanner(scan))
    how = [
        scan.mhz and f"at {scan.mhz / _MHZ_PER_TESLA:.1f} T",
        scanner.strip() and f"on a {scanner.strip()} scanner",
        sequence(scan) and f"with {sequence(scan)}",
    ]
    times = {"TR": "repetition_time", "TM": "mixing_time", "TI": "InversionTime"}
    timing = {"TE": scan.echo_time} | {name: header.get(key) for name, key in times.items()}
    details = [
        scan.mhz and f"{scan.mhz:.1f} MHz",
        *(f"{name} {milliseconds(seconds)}" for name, seconds in timing.items() if seconds),
        is_grid and f"matrix {' × '.join(map(str, grid.shape))}",
        grid.affine is not None and f"nominal voxel {size_mm(grid.affine)}",
        is_grid and scan.excited is not None and f"excited volume {size_mm(scan.excited)}",
        scan.fid is not None
        and scan.dwell
        and f"{scan.shape[-1]} points over {1 / scan.dwell:.0f} Hz",
        sizes.get("dyn", 1) > 1 and f"{sizes['dyn']} transients",
        sizes.get("coil", 1) > 1 and f"{sizes['coil']} receive channels",
        "EditCondition" in header and f"editing condition {header['EditCondition']}",
        scan.water is not None and "with an unsuppressed water reference",
    ]
    what = "¹H MRSI data" if is_grid else "Single-voxel ¹H MRS data"
    made = " ".join(
        ["simulated" if scan.simulated else "acquired", *(words for words in how if words)]
    )
    listed = ", ".join(str(detail) for detail in details if detail)
    if scan.simulated or any(how) or listed:
        yield f"{what} were {made}{f' ({listed})' * bool(listed)}."
    if scan.fid is None:
        yield "They were supplied as processed spectra."


def _analysed(result: Result, prepared: Spectra) -> Iterator[str]:
    version = result.provenance.get("versions", {}).get("napari-mrs", "")
    yield f"Processing was done in napari-mrs {version}: {', '.join(prepared.steps)}."
    if not (found := prepared.metabolites):
        return
    fit = found.method
    facts = {
        "sequence": SEQUENCES.get(fit.get("sequence", "")),
        "mhz": "mhz" in fit and f"{fit['mhz']:g} MHz",
        "echo_time": f"TE {milliseconds(fit['echo_time']) or '0 ms'}",
    }
    said = ", ".join(fact + " assumed" * (n in fit["assumed"]) for n, fact in facts.items() if fact)
    basis = "a simulated basis" if fit["basis"] == "simulated" else "the user's basis"
    yield (
        f"Spectra were fitted, without apodisation, by a linear combination of {basis} ({said}), "
        "macromolecules, lipids and a baseline. Ratios are molar, are not corrected for "
        f"relaxation, and are lower bounds where the denominator was under {DETECTED} "
        "standard deviations."
    )
    if result.labels.size == 1 and (scaling := amounts_in_mm(prepared, found)[2]):
        yield scaling_in_words(scaling)


def _quality(result: Result) -> Iterator[str]:
    if "snr" not in result.maps:
        return
    among = (result.labels > 0) | (result.labels.size == 1)
    snr = spread(result.maps["snr"][among])
    width = spread(result.maps["linewidth_hz"][among], " Hz")
    measures = [
        snr and f"SNR (tallest peak over the noise's standard deviation) was {snr}",
        width and f"the linewidth at half height was {width}",
    ]
    if snr:
        yield f"{' and '.join(filter(None, measures))}."
    if limits := result.provenance.get("preparation"):
        checks = [check.limit for check in PRESETS[limits["preset"]].checks]
        stated = [words.format(limits[name]) for name, words in _LIMITS.items() if name in checks]
        stated += ["a poor fit"] * bool(result.scans.prepared and result.scans.prepared.metabolites)
        if LeftOut.EDGE_OF_EXCITED_BOX in result.left_out:
            stated.insert(0, "a position at the edge of the excited volume")
        count, size = np.count_nonzero(result.labels), result.labels.size
        kept = f"; {count} of {size} voxels were classified" if size > 1 else ""
        yield f"The criteria for exclusion were {', '.join(stated[:-1])} and {stated[-1]}{kept}."
