"""NAME=VALUE, as users type it in a cell or an option."""

import re

from napari_mrs.errors import InputError


def parse_pair(text: str, what: str) -> tuple[str, str]:
    name, equals, value = map(str.strip, text.partition("="))
    if not (name and equals):
        raise InputError(f"{what} must be written NAME=VALUE; got {text!r}")
    return name, value


def parse_pairs(text: str, what: str) -> dict[str, str]:
    """``edit=0, dyn=1`` as a dict, with its names in lower case."""
    parts = [part for part in re.split("[,;](?=[^,;]*=)", text.strip(" ,;")) if part.strip()]
    pairs = {name.lower(): value for name, value in (parse_pair(part, what) for part in parts)}
    if len(pairs) < len(parts) or not all(pairs.values()):
        raise InputError(f"{what} must give each NAME one VALUE; got {text!r}")
    return pairs


def parse_select(text: str) -> dict[str, int | str]:
    pairs = parse_pairs(text, "select").items()
    return {name: int(value) if value.isdecimal() else value for name, value in pairs}
