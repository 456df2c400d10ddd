"""What a preparation did to a scan, in words."""

from napari_mrs.data import Preparation, Spectra


def steps_taken(scan: Spectra, preparation: Preparation, degrees_per_ppm: float) -> list[str]:
    sizes = dict(zip(scan.dims, scan.shape[3:], strict=False))
    has_fid, corrects = scan.fid is not None, preparation.preset != "none"
    window, hz = preparation.window
    ppm = preparation.ppm
    steps = {
        "coils combined": sizes.get("coil", 1) > 1,
        "transients averaged": sizes.get("dyn", 1) > 1,
        "eddy currents corrected": has_fid and corrects and scan.water is not None,
        "water removed": has_fid and corrects and preparation.remove_water,
        "half-Hann window": has_fid and window == "hann",
        f"{hz:g} Hz {window} window": has_fid and window != "hann" and hz > 0,
        f"referenced as {preparation.preset}": corrects,
        f"first-order phase of {degrees_per_ppm:g}°/ppm removed": degrees_per_ppm != 0,
        f"phased by {preparation.phasing}": corrects and preparation.phasing != "none",
        "corrected by hand": scan.corrections is not None,
        f"resampled to {len(ppm)} points from {ppm[0]:g} to {ppm[-1]:g} ppm": True,
        "baseline removed": preparation.remove_baseline,
        "normalised": preparation.normalise,
    }
    return [step for step, was_done in steps.items() if was_done]
