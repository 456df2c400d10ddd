"""How a whole scan was acquired: what its header states, and the rest from its clearest spectra."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from napari_mrs.data import Array, Basis, Spectra
from napari_mrs.errors import InputError

from ..signals import Processed, Sampling, Signals
from ..transform import tilt_phase
from .band import Band
from .fit import Fit, fit_spectra
from .model import Model, model_for
from .spins import SEQUENCES, Acquisition

# What is tried where the header is silent. The first of each is taken unless another fits better.
_FIELDS_MHZ = 128, 64, 297
_ECHO_TIMES = 0.03, 0.075, 0.144, 0.288
_LONG_FIRST_ECHO = 0.03  # s
_TILTS = np.arange(-180, 181, 30)  # degrees a ppm: 180 is a delay of 1.7 ms at 7 T

_FILTERED = 0.05  # of a spectrum's width: what the receiver's filter bends at either end
_LONGEST_ECHO = 0.5  # s: a header that says more is wrong
_SHORT_ECHO = 0.04  # s: up to here, how PRESS divides it matters little
_MISFIT, _MUCH_LESS = 0.05, 0.7  # of the unexplained share
_SMALL_TILT, _TILT_STEPS = 6, 4
_BETTER, _CLEARLY_BETTER = 4, 30  # in -2 log evidence a spectrum
_FIELD_TOLERANCE, _ECHO_TOLERANCE = 0.05, 0.003  # between a scan and the user's basis


class Protocol(NamedTuple):
    """All that the fit of one spectrum needs to know of the scan."""

    acquisition: Acquisition
    band: Band
    basis: Basis | None = None
    unstated: tuple[str, ...] = ()  # fields of the acquisition
    degrees_per_ppm: float = 0
    is_short_echo: bool | None = None  # if the echo time is unstated, and the spectra show it

    @classmethod
    def of(cls, scan: Spectra, basis: Basis | None = None) -> Self:
        echo_time = scan.echo_time if 0 <= (scan.echo_time or 0) <= _LONGEST_ECHO else None
        mhz, sequence = scan.mhz, scan.header.get("sequence")
        if basis:
            _check_basis(basis, scan.name, mhz, echo_time)
            mhz, echo_time = mhz or basis.mhz, basis.echo_time if echo_time is None else echo_time
        stated: dict[str, Any] = {
            "mhz": mhz and round(mhz, 1),
            "echo_time": echo_time and round(echo_time, 4),
            "sequence": sequence if sequence in SEQUENCES else None,
        }
        if sequence == "steam":
            stated["mixing_time"] = scan.header.get("mixing_time")
        known = {name: value for name, value in stated.items() if value is not None}
        acquisition = Acquisition(_FIELDS_MHZ[0], _ECHO_TIMES[0])._replace(**known)
        low, high = scan.ppm[[0, -1]].tolist()
        filtered = _FILTERED * (high - low) * (scan.fid is not None)
        band = Band.within(low + filtered, high - filtered)
        return cls(acquisition, band, basis, tuple(name for name in stated if name not in known))

    @property
    def model(self) -> Model:
        return model_for(self.acquisition, self.band, self.basis)

    def fit(self, signals: Signals, start: Array | None = None) -> Fit:
        return self._fit(self._spectra(signals), signals.sampling, start)

    def completed(self, load: Callable[[], Signals], misfit: float, tilt: float) -> "Protocol":
        """What best explains some clear spectra, whose fits leave `misfit` and find `tilt`."""
        acquisition = self.acquisition
        is_open = not self.basis and (
            not {"mhz", "echo_time"}.isdisjoint(self.unstated) or _has_long_echoes(acquisition)
        )
        may_tilt = misfit > _MISFIT or abs(tilt) > _SMALL_TILT
        if not is_open and not may_tilt:
            return self
        signals = load()
        spectra, sampling = self._spectra(signals), signals.sampling
        best: Protocol = self
        if may_tilt:
            best = best._with_best_tilt(spectra, sampling, misfit)
        if not is_open:
            return best

        def costs(field: str, values: Iterable[float]) -> Array:
            tried = (best._with(field, value)._fit(spectra, sampling) for value in values)
            return np.array([fit.cost.mean() for fit in tried])

        def chosen(field: str, values: tuple[float, ...], found: Array) -> "Protocol":
            # The smoothed noise of processed spectra can feign a rarer field or echo time.
            is_unsure = isinstance(signals, Processed) and field in self.unstated
            margin = _CLEARLY_BETTER if is_unsure else _BETTER
            return best._with(field, values[(found + margin * (found != found[0])).argmin()])

        if "echo_time" in self.unstated:
            # Macromolecules and upright multiplets mark a short echo.
            found = costs("echo_time", _ECHO_TIMES)
            lead = float(found[1:].min() - found[0])
            best = chosen("echo_time", _ECHO_TIMES, found)
            best = best._replace(is_short_echo=lead > 0 if abs(lead) > _CLEARLY_BETTER else None)
        if "mhz" in self.unstated:
            best = chosen("mhz", _FIELDS_MHZ, costs("mhz", _FIELDS_MHZ))
        if _has_long_echoes(best.acquisition):
            firsts = acquisition.first_echo, _LONG_FIRST_ECHO
            best = chosen("first_echo", firsts, costs("first_echo", firsts))
        return best

    def differs_from(self, other: "Protocol") -> bool:
        return (self.acquisition, self.degrees_per_ppm) != (
            other.acquisition,
            other.degrees_per_ppm,
        )

    def record(self) -> dict[str, Any]:
        """For a header: the basis, what it stands for, and which of that no file stated."""
        record = self.acquisition._asdict()
        if self.basis:
            record = {"basis": self.basis.name, "echo_time": record["echo_time"]}
            record["assumed"] = [name for name in self.unstated if name in record]
        else:
            record = {"basis": "simulated", **record, "assumed": list(self.unstated)}
            for sequence, field in (("press", "first_echo"), ("steam", "mixing_time")):
                if record["sequence"] != sequence:
                    del record[field]
        low, high = self.band.ppm[[0, -1]].round(2).tolist()
        return record | {"fitted_ppm": [low, high], "degrees_per_ppm": self.degrees_per_ppm}

    def _with(self, field: str, value: Any) -> Self:
        return self._replace(acquisition=self.acquisition._replace(**{field: value}))

    def _spectra(self, signals: Signals) -> Array:
        return signals.coarse(self.band.wide_ppm) / signals.noise[:, None]

    def _fit(self, spectra: Array, sampling: Sampling, start: Array | None = None) -> Fit:
        if self.degrees_per_ppm:
            spectra = tilt_phase(spectra, self.band.wide_ppm, -self.degrees_per_ppm)
        return fit_spectra(spectra, self.model, sampling, start)

    def _with_best_tilt(self, spectra: Array, sampling: Sampling, misfit: float) -> Self:
        """Add a first-order phase if it clearly explains these spectra better.

        A spin echo has next to none. Each spectrum's own fit finds a small one, and only a large
        one has to be searched for.
        """

        def tried(tilts: Array) -> dict[str, Array]:
            tilted = np.concatenate(tilt_phase(spectra, self.band.wide_ppm, -tilts[:, None]))
            fit = self._fit(tilted, sampling)
            found = fit.measures() | {"cost": fit.cost}
            return {name: x.reshape(len(tilts), -1).mean(-1) for name, x in found.items()}

        tilt: Array = np.zeros(1)
        level = best = tried(tilt)
        if misfit > _MISFIT:
            tilt = _TILTS[[tried(_TILTS)["cost"].argmin()]]
            best = tried(tilt)
            if best["unexplained"] > _MUCH_LESS * level["unexplained"]:
                tilt, best = np.zeros(1), level
        for _ in range(_TILT_STEPS):
            if abs(best["degrees_per_ppm"]) > 1:
                best = tried(tilt := np.rint(tilt + best["degrees_per_ppm"]))
        is_better = (
            best["cost"] < level["cost"] - _CLEARLY_BETTER
            # A slope can be told only from peaks that lie apart.
            and min(best["naa"], best["cr"]) > 0.15 * best["tallest"]
        )
        return self._replace(degrees_per_ppm=float(tilt.item())) if is_better else self


def _has_long_echoes(acquisition: Acquisition) -> bool:
    return acquisition.sequence == "press" and acquisition.echo_time > _SHORT_ECHO


def _check_basis(basis: Basis, name: str, mhz: float | None, echo_time: float | None) -> None:
    if mhz and abs(basis.mhz - mhz) > _FIELD_TOLERANCE * mhz:
        raise InputError(
            f"{name}: the basis {basis.name} is for {basis.mhz:.1f} MHz, "
            f"but the scan is at {mhz:.1f} MHz"
        )
    if basis.echo_time and echo_time and abs(basis.echo_time - echo_time) > _ECHO_TOLERANCE:
        raise InputError(
            f"{name}: the basis {basis.name} is for an echo time of {1000 * basis.echo_time:g} ms, "
            f"but the scan has {1000 * echo_time:g} ms"
        )
