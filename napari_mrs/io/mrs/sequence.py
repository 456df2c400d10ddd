"""What the names in a header tell of the pulse sequence."""

import re

_LOCALISATIONS = {
    "slaser": r"(s|semi.?)lase?r|slsr|probe-sl",
    "steam": r"steam|probe-s\b",
    # PRIME is Philips' name for PRESS. "Suppressed" is not one.
    "press": r"(?<![a-z])(mega|m|j|re|sv|csi)?pres(s(?!u|ed|ion)|\b)|\bprime\b|probe-p",
    "other": r"special|isis|(?<![a-z])(laser|fid)(?![a-z])",
}
# Siemens' own, which other sequences borrow and add their localisation to.
_SIEMENS_CODES = {"steam": r"(svs|csi(3d)?)_?st", "press": r"(svs|csi(3d)?)_?(se|ed)"}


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


def _plain(name: object) -> str:
    """In lower case, and without the folders of a sequence file."""
    return name.lower().rpartition("\\")[2] if isinstance(name, str) else ""
