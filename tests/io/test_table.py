import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_mrs as mrs
from napari_mrs.io import read_rows, table

WORLD = ["肿瘤", "腫瘍", "종양", "опухоль", "όγκος", "ورم", "גידול", "ट्यूमर", "khối u", "10⁻⁶", "🧠"]
WESTERN = ["Zürich", "é", "Ñ", "µ", "±", "°C", "£", "×", "–", "€", "Šárka", "José"]


def read_back(folder, cell, encoding, end="\r\n"):
    (path := folder / "table.csv").write_bytes(f"case,site\r\n007,{cell}{end}".encode(encoding))
    return read_rows(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_short_table_in_any_script(tmp_path, encoding):
    for cell in WORLD + WESTERN:
        assert read_back(tmp_path, cell, encoding) == [["case", "site"], ["007", cell]]


@pytest.mark.parametrize("end", ["\r\n", ""])
def test_a_short_table_in_windows_text(tmp_path, end):
    for cell in WESTERN:
        assert read_back(tmp_path, cell, "cp1252", end) == [["case", "site"], ["007", cell]]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_at_the_end_of_a_long_file(tmp_path, encoding):
    text = "1,2\n" * 200_000 + "3,Zürich\n"
    (path := tmp_path / "long.csv").write_bytes(text.encode(encoding))
    assert table.read_text(path) == text


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(categories=["L", "M", "N", "P", "S", "Zs"]), min_size=1))
def test_valid_utf8_is_read_as_utf8(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "any.txt").write_bytes(text.encode())
    assert table.read_text(path) == text


def test_an_empty_file_is_refused(tmp_path):
    (path := tmp_path / "aif.csv").touch()
    with pytest.raises(mrs.InputError, match=r"aif\.csv is empty"):
        read_rows(path)


def test_a_binary_file_is_refused(tmp_path):
    (path := tmp_path / "table.csv").write_bytes(bytes(range(256)) * 4)
    with pytest.raises(mrs.InputError, match="not a text file"):
        read_rows(path)
