"""A result in a reader's words: one wording for the window, the reports and the command."""

import re
from typing import NamedTuple

import numpy as np

from .classes import is_cluster, meaning
from .result import LeftOut, Result

_PATTERNS = {"normal": "Normal", "low": "Low-grade", "high": "High-grade", "tumour": "Tumour"}


class Finding(NamedTuple):
    """As a string it is `text` with its probability. It has no full stop."""

    text: str
    probability: float | None = None  # of the class that it names, as a mean over its voxels
    voxels: int = 0  # of that class

    @property
    def certainty(self) -> str:
        """Such as "mean probability 0.93", or empty. No model is sure enough to be given 1.00."""
        if self.probability is None:
            return ""
        value = "over 0.99" if self.probability > 0.99 else f"{self.probability:.2f}"
        return f"{'mean ' * (self.voxels > 1)}probability {value}"

    def __str__(self) -> str:
        return f"{self.text}, {self.certainty}" if self.certainty else self.text


def finding_of(result: Result) -> Finding:
    """The verdict as a finding: "High-grade pattern in 13 of 288 voxels (5.6 mL)".

    It names a pattern, since a map shows what tissue is like and gives no diagnosis. Why a case is
    indeterminate is in `result.grounds`.

    Parameters
    ----------
    result
        What `apply` gave.
    """
    classified = np.count_nonzero(result.labels)
    if result.verdict not in result.classes:
        if classified > 1 and not any(result.roles):
            kinds = sum(map(bool, result.class_counts.values()))
            noun = (
                ("cluster", "clusters") if is_cluster(result.classes[0]) else ("class", "classes")
            )
            return Finding(f"{kinds} {noun[int(kinds > 1)]} in {classified:,} voxels, not graded")
        # A method has its own reason for a spectrum that passed the checks, in the grounds.
        if result.labels.size == 1 and result.left_out.item() not in (0, LeftOut.UNFAMILIAR):
            return Finding(f"Indeterminate: {LeftOut(result.left_out.item()).words}")
        return Finding("Indeterminate")

    at = result.classes.index(result.verdict)
    where = result.labels == at + 1
    count = int(np.count_nonzero(where))
    probability = float(result.probabilities[..., at][where].mean()) if count else None
    text = pattern_of(result.verdict)
    volume = "" if result.affine is None else f"{_rounded(count * result.grid.voxel_ml)} mL"
    if result.labels.size == 1:
        return Finding(text, probability, count)
    if result.voxels is not None or not volume:
        text += f" in {count:,} of {classified:,} voxels" + f" ({volume})" * bool(volume)
    elif result.roles[at] == "normal":
        text = "No lesion found" if count == classified else "No lesion beyond single voxels"
        return Finding(text)  # The mean over a whole organ would say nothing of a small lesion.
    elif result.lesions and result.roles.count("normal") == len(result.roles) - 1:
        text += f" in {len(result.lesions)} lesion{'s' * (len(result.lesions) > 1)} ({volume})"
    else:  # A lesion may hold several classes.
        text += f" in {volume}"
    return Finding(text, probability, count)


def pattern_of(name: str) -> str:
    """A class as a finding names it: "High-grade pattern"."""
    known = _PATTERNS.get(meaning(name) or "")
    return f"{known} pattern" if known else f"Pattern of {name}"


def caveats_of(result: Result) -> str:
    """What `result.grounds` says beyond the finding, as sentences. It is often empty."""
    return caveats_in(result.grounds, result.verdict)


def caveats_in(grounds: str, verdict: str) -> str:
    name = re.escape(verdict)
    said = (
        rf"^(\d+ of the \d+ classified voxels are {name}|It is the most probable class[^.]*)[;.] ?"
    )
    rest = re.sub(said, "", grounds)
    return rest[:1].upper() + rest[1:]


def _rounded(ml: float) -> str:
    """A volume to the figures that a map can carry: 0.42, 5.6, 124."""
    return f"{ml:,.0f}" if ml >= 9.95 else f"{ml:.1f}" if ml >= 0.995 else f"{ml:.2g}"
