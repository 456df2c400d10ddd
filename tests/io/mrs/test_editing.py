"""Edit conditions, from the signal and from the sequence's name, in every format."""

import numpy as np
import pytest

import napari_mrs as mrs
import spectra_files as files
from napari_mrs.errors import UnstatedError
from napari_mrs.io.mrs.sequence import edit_conditions
from spectra_files import WATER, assert_holds

ONE = (None, None, None)
OFF = files.signal([(2.01, 1), (3.03, 0.7), (3.21, 0.6)])
ON = files.signal([(2.01, 0.1), (3.03, 0.7), (3.21, 0.6)])
NO_NAA = files.signal([(3.03, 0.7), (3.21, 1.5)])
ORDERS = {
    "interleaved": [OFF, ON] * 6,
    "blocks": [ON] * 6 + [OFF] * 6,
    "runs of three": ([ON] * 3 + [OFF] * 3) * 2,
    "stopped early": [ON] * 8 + [OFF] * 5,
    "one lost": [ON, OFF] * 4 + [OFF, ON] * 3,
    "two averages": [ON, OFF],
}


def as_nifti(folder, fids, name):
    return files.nifti(folder, fids[ONE], dim_5="DIM_DYN", SequenceName=name, EchoTime=0.068)


def as_twix(folder, fids, name):
    return files.twix(folder, sequence=name, scans=fids[:, None])


def as_sdat(folder, fids, name):
    return files.sdat(folder, fids, scan_id=name)


def as_rda(folder, fids, name):
    for number, fid in enumerate(fids, 1):
        files.rda(folder, fid[ONE], name=f"{number}.rda", SequenceName=name)
    return folder


def as_siemens_dicom(folder, fids, name):
    for number, fid in enumerate(fids, 1):
        files.siemens_dicom(folder, fid[ONE], str(number), InstanceNumber=number, sequence=name)
    return folder


def as_xa_dicom(folder, fids, name):
    return files.xa_dicom(folder, fids[:, None, None], plan=files.protocol(sequence=name))


WRITERS = [as_nifti, as_twix, as_sdat, as_rda, as_siemens_dicom, as_xa_dicom]


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", ["svs_ed", "renamed"])
def test_conditions_are_told_apart_and_named(write, order, name, tmp_path):
    path = write(tmp_path, np.array(ORDERS[order]), name)
    assert mrs.read(path).dims[-1] == "edit"
    assert_holds(mrs.read(path, select={"edit": "off"}), OFF)
    assert_holds(mrs.read(path, select={"edit": "on"}), ON)


@pytest.mark.parametrize("write", WRITERS)
def test_an_edited_tumour_with_no_naa_is_not_averaged(write, tmp_path):
    scan = mrs.read(write(tmp_path, np.array([NO_NAA] * 8), "svs_ed"))
    with pytest.raises(UnstatedError, match="must not be averaged"):
        mrs.preprocess(scan)


@pytest.mark.parametrize("write", WRITERS)
def test_the_water_reference_of_an_edited_sequence_is_averaged(write, tmp_path):
    assert mrs.read(write(tmp_path, np.array([WATER] * 4), "svs_ed")).dims == ("dyn",)


def test_the_question_offers_the_unedited_condition(tmp_path):
    scan = mrs.read(as_nifti(tmp_path, np.array(ORDERS["blocks"]), "svs_ed"))
    with pytest.raises(UnstatedError, match="such as edit=OFF") as raised:
        mrs.preprocess(scan)
    assert raised.value.questions == {"select.edit": ["ON", "OFF"]}


def test_a_single_condition_is_not_split_again(tmp_path):
    assert mrs.read(as_nifti(tmp_path, np.array([OFF] * 8), "svs_ed")).dims == ("dyn",)
    path = files.twix(
        tmp_path, 0, "svs_ed", 1, lambda k: {1: k // 2, 4: k % 2}, np.tile(NO_NAA, (8, 1, 1))
    )
    saved = mrs.save(mrs.read(path, select={"edit": 0}), tmp_path / "one.nii")
    assert mrs.read(saved).dims == ("dyn",)


@pytest.mark.parametrize("counter", [4, 13], ids=["Eco", "Ide"])
def test_conditions_with_a_counter_of_their_own_are_named(counter, tmp_path):
    scans = np.array([OFF, ON] * 4)[:, None]
    path = files.twix(tmp_path, 0, "svs_edit", 1, lambda k: {1: k // 2, counter: k % 2}, scans)
    assert_holds(mrs.read(path, select={"edit": "ON"}), ON)


@pytest.mark.parametrize("name", ["smm_svs_herc_hyper", "rm_special"])
def test_transients_that_a_converter_has_already_sorted_are_averaged(name, tmp_path):
    assert mrs.read(as_nifti(tmp_path, np.array([OFF] * 8), name)).dims == ("dyn",)


def test_hermes_has_four_conditions(tmp_path):
    path = as_sdat(tmp_path, np.array([ON, OFF] * 4), "HERMES")
    assert mrs.read(path).shape[3:5] == (2, 4)


def test_special_is_left_to_be_subtracted(tmp_path):
    assert mrs.read(as_twix(tmp_path, np.array([OFF] * 4), "rm_special")).dims == ("user_0",)


@pytest.mark.parametrize(
    ("names", "echo_time", "conditions"),
    [
        (["*svs_ed"], 0.068, 2),
        (["%CustomerSeq%\\eja_svs_mpress"], 0.068, 2),
        (["", "GABA ACC"], 0.068, 2),
        (["gaba"], 0.035, 0),
        (["*svs_se", "edited copy"], 0.135, 0),
        (["hyperintense lesion", "omega 3"], 0.135, 0),
    ],
)
def test_names_of_edited_sequences(names, echo_time, conditions):
    assert edit_conditions(names, echo_time) == conditions


@pytest.mark.parametrize("name", ["svs_ed", None])
def test_real_mega_press(data, name, tmp_path):
    path = data / "faults/mega_press.nii.gz"
    on, off = (mrs.read(path, select={"edit": condition}) for condition in ("ON", "OFF"))
    assert off.shape == (1, 1, 1, 128, 512)
    unedited, edited = (mrs.peak_map(scan, "3.21/2.01").array.item() for scan in (off, on))
    assert unedited < 0.6 < 3 < edited  # The areas of choline and NAA, which editing suppresses.
    for fid in np.concatenate([on.fid, off.fid], 3), np.stack([off.fid, on.fid], 4):
        header = {"SequenceName": name}
        again = mrs.Spectra(
            fid.reshape(256, -1), dwell=on.dwell, mhz=on.mhz, dims=("dyn",), header=header
        )
        saved = mrs.save(again, tmp_path / "again.nii", overwrite=True)
        np.testing.assert_array_equal(mrs.read(saved, select={"edit": "OFF"}).fid, off.fid)
