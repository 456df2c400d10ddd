"""What the names in a header tell of the pulse sequence."""

import re
from collections.abc import Iterable

_LOCALISATIONS = {
    "slaser": r"(s|semi.?)lase?r|slsr|probe-sl",
    "steam": r"steam|probe-s\b",
    # PRIME is Philips' name for PRESS. "Suppressed" is not one.
    "press": r"(?<![a-z])(mega|m|j|re|sv|csi)?pres(s(?!u|ed|ion)|\b)|\bprime\b|probe-p",
    "other": r"special|isis|(?<![a-z])(laser|fid)(?![a-z])",
}
# Siemens' own, which other sequences borrow and add their localisation to.
_SIEMENS_CODES = {"steam": r"(svs|csi(3d)?)_?st", "press": r"(svs|csi(3d)?)_?(se|ed)"}

SHORTEST_EDITED_ECHO = 0.06  # s
_EDITED = re.compile(r"(?<!o)mega|mpres|mslase?r|(?<![a-z])edit|(svs|csi)_?ed")
_EDITED_IN_FOUR = re.compile("hermes|herc")
_TARGETS = re.compile("gaba")  # Sites also name an unedited scan of the same voxel so.
# These interleave two experiments, or leave it to the analysis to add and subtract transients.
_INTERLEAVED = re.compile("hyper(?![a-z])|isthmus|msspnav|moconav|(?<![a-z])special(?![a-z])")


def localisation(*names: object) -> str | None:
    """``press``, ``steam`` or ``slaser``, by the first of `names` that tells.

    Give the names that the scanner wrote before those that an operator typed.
    """
    for name in map(_plain, names):
        for patterns in _LOCALISATIONS, _SIEMENS_CODES:
            found = [kind for kind, pattern in patterns.items() if re.search(pattern, name)]
            if "slaser" in found and "other" in found:  # as in "semi-LASER"
                found.remove("other")
            if found:
                return found[0] if len(found) == 1 and found != ["other"] else None
    return None


def edit_conditions(names: Iterable[object], echo_time: float | None) -> int:
    """2 or 4 if the first of `names` that tells is that of an edited sequence, else 0."""
    is_short = echo_time is not None and echo_time < SHORTEST_EDITED_ECHO
    for name in map(_plain, names):
        name = re.sub("unedit|non?.?edit", "", name)
        if _EDITED_IN_FOUR.search(name):
            return 4
        if _EDITED.search(name) or (_TARGETS.search(name) and not is_short):
            return 2
        if localisation(name):
            break
    return 0


def is_interleaved(names: Iterable[object]) -> bool:
    """Whether the transients differ by design in some other way than by editing."""
    for name in map(_plain, names):
        if _INTERLEAVED.search(name) or localisation(name):
            return bool(_INTERLEAVED.search(name))
    return False


def _plain(name: object) -> str:
    """In lower case, and without the folders of a sequence file."""
    return name.lower().rpartition("\\")[2] if isinstance(name, str) else ""
