import pytest
from qtpy.QtWidgets import QFileDialog

import napari_mrs as mrs
from napari_mrs.viewer.widgets import file_to_save

KINDS = "NIfTI (*.nii.gz *.nii);;Numbers (*.csv)"


@pytest.mark.parametrize(
    ("typed", "kind", "name"),
    [
        ("a", "", "a.nii.gz"),
        ("a.1", "Numbers (*.csv)", "a.1.csv"),
        ("a.NII", "Numbers (*.csv)", "a.NII"),
    ],
)
def test_a_name_gets_its_suffix_and_replaces_no_file_unasked(
    typed, kind, name, tmp_path, monkeypatch
):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / typed), kind))
    assert file_to_save(None, "", "", KINDS) == tmp_path / name
    (tmp_path / name).touch()
    if typed == name:
        assert file_to_save(None, "", "", KINDS) == tmp_path / name
    else:
        with pytest.raises(mrs.InputError, match="exists"):
            file_to_save(None, "", "", KINDS)
