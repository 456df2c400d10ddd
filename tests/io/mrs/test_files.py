"""Lines of numbers, as every text format holds them."""

import pytest

import napari_mrs as mrs
import spectra_files as files
from spectra_files import (
    FID,
    STATED,
    assert_text_holds,
)


@pytest.mark.parametrize("write", [files.jmrui, files.lcmodel, files.columns])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\n\n").encode(),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace(".", ",").encode(),
        lambda text: text.lower().replace("\t", "   ").encode(),
        lambda text: f"Müller, scan 2\n\n{text}".encode("cp1252"),
    ],
    ids=["Windows", "CR", "UTF-16", "blank lines", "open end", "commas", "lower case", "title"],
)
def test_text_as_people_save_it(write, save, tmp_path):
    path = write(tmp_path)
    path.write_bytes(save(path.read_text()))
    assert_text_holds(mrs.read(path, **STATED), FID)


@pytest.mark.parametrize("write", [files.lcmodel, files.columns])
def test_text_that_stops_within_a_line_is_refused(write, tmp_path):
    path = write(tmp_path)
    text = path.read_text()
    start = text.index("\n", len(text) // 2) + 1
    for end in range(start + 2, text.index("\n", start)):
        path.write_text(text[:end])
        with pytest.raises(mrs.InputError, match="cut short"):
            mrs.read(path, **STATED)


@pytest.mark.parametrize("write", [files.jmrui, files.lcmodel, files.columns])
def test_a_damaged_line_is_given_by_its_number(write, tmp_path):
    lines = (path := write(tmp_path)).read_text().splitlines()
    lines[49] = "lost"
    path.write_bytes("\r\n".join(lines).encode())
    with pytest.raises(mrs.InputError, match="line 50 is damaged"):
        mrs.read(path, **STATED)
