import gzip
import io
import json
import subprocess
import sys
import tracemalloc
import zipfile

import nibabel as nib
import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs.io import nifti
from napari_mrs.io.model_file import read_state, write_state
from napari_mrs.io.result_folder import safe_name
from toys import Threshold, hot_case, oblique


@pytest.mark.parametrize("method", ["smm", "sfcm-svm"])
def test_a_model_gives_the_same_map_in_a_new_process(tmp_path, method):
    cases = phantoms.prostate_cohort(2)
    if method == "smm":
        cases = [phantoms.brain(), *phantoms.single_voxels(counts=(8, 8, 8))]
    model, table = mrs.train(method, cases), mrs.save(cases[:1], tmp_path / "one.csv")
    mrs.save(model, tmp_path / "m.mrsmodel")
    script = (
        "mrs.save(mrs.apply(mrs.load_model('m.mrsmodel'), mrs.read_cohort('one.csv')[0]), 'out')"
    )
    subprocess.run(
        [sys.executable, "-c", f"import napari_mrs as mrs; {script}"], cwd=tmp_path, check=True
    )
    here, there = mrs.apply(model, mrs.read_cohort(table)[0]), mrs.load_result(tmp_path / "out")
    np.testing.assert_array_equal(here.probabilities, there.probabilities)
    assert (there.verdict, there.classes, there.simulated) == (here.verdict, here.classes, True)
    assert there.maps.keys() == here.maps.keys()


def test_plain_state_of_every_kind_comes_back(tmp_path):
    state = {
        "numbers": [1, 2.5, None, True, np.float32(0.1), float("inf")],
        "nested": {"$array": (1, ("a",)), 3: mrs.Channel.named("adc")},
    }
    write_state({**state, "array": np.eye(2, dtype=np.complex64)}, tmp_path / "m")
    back = read_state(tmp_path / "m")
    assert {key: back[key] for key in state} == state
    assert (back["array"].dtype, type(back["numbers"][4])) == (np.complex64, np.float32)


def test_a_model_file_with_a_pickle_is_refused(tmp_path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], dtype=object))
    with zipfile.ZipFile(tmp_path / "m", "w") as archive:
        archive.writestr("model.json", json.dumps({"format_version": 1, "x": {"$array": "a.npy"}}))
        archive.writestr("a.npy", pickled.getvalue())
    with pytest.raises(mrs.InputError, match="allow_pickle=False"):
        mrs.load_model(tmp_path / "m")


def test_a_cut_or_newer_model_file_is_refused(tmp_path):
    write_state({"format_version": 2}, path := tmp_path / "m")
    with pytest.raises(mrs.InputError, match="format version 2; upgrade"):
        mrs.load_model(path)
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(mrs.InputError, match="damaged"):
        mrs.load_model(path)


def test_saved_labels_land_where_nibabel_expects(tmp_path):
    result = mrs.apply(Threshold, hot_case())
    image = nib.load(mrs.save(result, tmp_path / "out") / "labels.nii.gz")
    centre = np.argwhere(image.get_fdata() == 2).mean(axis=0)
    for affine in (image.get_qform(), image.get_sform()):
        assert np.allclose((affine @ [*centre, 1]), oblique() @ [6, 7, 3, 1], atol=1e-3)
    assert mrs.load_result(tmp_path / "out").lesions == result.lesions


def test_saving_replaces_only_when_asked_and_only_its_own(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    mrs.save(mrs.apply(Threshold, hot_case()), tmp_path)
    clean = mrs.apply(Threshold(level=99), hot_case())
    with pytest.raises(mrs.InputError, match="overwrite"):
        mrs.save(clean, tmp_path)
    assert mrs.load_result(tmp_path).verdict == "tumour"
    mrs.save(clean, tmp_path, overwrite=True)
    assert mrs.load_result(tmp_path).verdict == "normal"
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_full_disk_leaves_the_old_result_whole(tmp_path, monkeypatch):
    mrs.save(mrs.apply(Threshold, hot_case()), tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    write = nifti.write

    def fill_up(volume, path):
        if path.name.startswith("left_out"):
            raise OSError(28, "No space left on device")
        write(volume, path)

    monkeypatch.setattr(nifti, "write", fill_up)
    with pytest.raises(mrs.InputError, match="No space left"):
        mrs.save(mrs.apply(Threshold(level=99), hot_case()), tmp_path, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(("side", "message"), [(30000, "the limit is 8 GiB"), (1200, "cut short")])
@pytest.mark.parametrize(("name", "pack"), [("x.nii", bytes), ("x.nii.gz", gzip.compress)])
def test_a_small_file_that_claims_to_be_huge_is_refused(tmp_path, name, pack, side, message):
    header = nib.Nifti1Header()
    header.set_data_shape((side,) * 3)
    header["vox_offset"] = 352
    (tmp_path / name).write_bytes(pack(header.binaryblock + bytes(1000)))
    tracemalloc.start()
    with pytest.raises(mrs.InputError, match=message):
        mrs.read(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_any_name_gives_its_own_plain_folder():
    names = [
        "../x",
        "..",
        ".",
        "",
        "a/b",
        "a%2Fb",
        "C:\\x",
        "con",
        "cases.csv",
        "x" * 300,
        "x" * 301,
    ]
    folders = [safe_name(name) for name in names]
    assert len(set(folders)) == len(names)
    assert not any(f[0] == "." or set(f) & set("/\\:") or len(f) > 120 for f in folders)
    assert {"con", "cases.csv"}.isdisjoint(folders)
    assert safe_name("Müller 007") == "Müller 007"


def test_rows_are_saved_as_a_table_in_which_text_stays_text(tmp_path):
    path = mrs.save([{"lesion": 1, "class": "=gtv"}, {"lesion": 2, "ml": 0.5}], tmp_path / "t.csv")
    assert path.read_text().split() == ["lesion,class,ml", "1,'=gtv,", "2,,0.5"]
