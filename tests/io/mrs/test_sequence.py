"""The localisation and timing of the sequence, from every header that tells them."""

import pytest

import napari_mrs as mrs
import spectra_files as files
from napari_mrs.io.mrs.sequence import localisation

NAMES = {
    "press": ["*svs_se", "csi_se", "svs_ed", "PRESS PAR 35", "s3D_PRESS_144", "MEGAPRESS", "mpres"],
    "steam": ["*svs_st", "%CustomerSeq%\\eja_svs_steam", "probe-s", "<Bruker:STEAM>"],
    "slaser": ["svs_slaserVOI_dkd2", "svs_se_slaser", "semi-LASER", "probe-sl", "oslaser"],
    None: ["water suppressed", "eja_svs_laser", "csi_fid", "PRESS or STEAM", "1VOI_27", "", None],
}


@pytest.mark.parametrize(("kind", "names"), NAMES.items())
def test_names_as_vendors_and_operators_write_them(kind, names):
    assert [localisation(name) for name in names] == [kind] * len(names)


def test_the_first_name_that_tells_decides():
    assert localisation("SPECTROSCOPY", "svs_st", "PRESS copy") == "steam"
    assert localisation("rm_special", "PRESS copy") is None


STEAM = {"sequence": "steam", "repetition_time": 2, "mixing_time": 0.01}
PRESS = {"sequence": "press", "repetition_time": 2}


@pytest.mark.parametrize(
    ("write", "changes", "expected"),
    [
        (files.rda, {"SequenceName": "*svs_st", "TM": 10}, STEAM),
        (files.rda, {"TM": 10}, PRESS),
        (files.nifti, {"SequenceName": "svs_st", "RepetitionTime": 2, "MixingTime": 0.01}, STEAM),
        (files.nifti, {"RepetitionTime": 2000, "MixingTime": 0}, {}),
        (files.varian, {"seqfil": '"steam"', "tr": 2, "tm": 0.01}, STEAM),
        (files.sdat, {}, PRESS),
        (files.twix, {}, PRESS),
        (files.pfile, {"rhi_tr": 2_000_000}, PRESS),
        (files.siemens_dicom, {"sequence": "svs_slaser"}, {"sequence": "slaser"}),
        (files.dicom, {"VolumeLocalizationTechnique": "PRIME", "RepetitionTime": 2000}, PRESS),
        (
            files.dicom,
            {"VolumeLocalizationTechnique": "PRESS", "ProtocolName": "SV_sLASER"},
            {"sequence": "slaser"},
        ),
        (files.lcmodel, {"header": " $SEQPAR SEQ='STEAM' $END\n"}, {"sequence": "steam"}),
        (files.jmrui, {}, {}),
    ],
)
def test_the_sequence_is_read_and_saved(write, changes, expected, tmp_path):
    scan = mrs.read(write(tmp_path, **changes), **files.STATED)
    for header in scan.header, mrs.read(mrs.save(scan, tmp_path / "saved.nii")).header:
        assert {key: header[key] for key in STEAM if key in header} == expected


@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        ("siemens/SVS_30.rda", 2),
        ("siemens_xa60/svs_se_30001.dcm", 4),
        ("siemens_xa60/svs_se_31.nii", 4),
        ("philips_svs/sub-01_PRESS_35_act.sdat", 2),
        ("phantoms/siemens/SIEMENSTEST", 7.5),
        ("phantoms/ge/P1751_1.5T_030_2000.7", 2),
    ],
)
def test_real_press_scans(data, name, seconds):
    header = mrs.read(data / "spectra" / name).header
    assert (header["sequence"], header["repetition_time"]) == ("press", seconds)
