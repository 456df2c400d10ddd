"""Basis sets in each format, whatever their scale, centre and direction."""

import json

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs.io import read_basis
from napari_mrs.phantoms.metabolites import METABOLITES
from planted_metabolites import people, planted

MHZ, DWELL = 127.73, 1 / 2500
TIME = np.arange(1024) * DWELL
SPELT = {"PCh": "PCho", "Ins": "mI", "sIns": "Scyllo"}


@pytest.fixture(scope="module")
def fids():
    """With lines 2 Hz wide and a reference peak at 0 ppm, as basis sets often have."""
    lines = {name: [s.lines(MHZ, 0.03) for s in groups] for name, groups in METABOLITES.items()}
    reference = (np.array([-4.65 * MHZ]), np.ones(1))
    return {
        SPELT.get(name, name): np.exp(-2 * np.pi * TIME)
        * sum(size @ np.exp(2j * np.pi * np.outer(hz, TIME)) for hz, size in [*own, reference])
        for name, own in lines.items()
    }


def lcmodel(fids, path, header=f"HZPPPM = {MHZ}, ECHOT = 30., SEQ = 'PRESS'", dwell=DWELL):
    text = f" $SEQPAR\n {header}\n $END\n $BASIS1\n IDBASI = 'a/b $1',\n BADELT = {dwell},\n"
    text += " NDATAB = 2048\n $END\n"
    for number, (name, fid) in enumerate(fids.items(), 1):
        values = np.roll(np.fft.fft(fid.conj() * number, 2048), number).view(float)
        text += f" $NMUSED\n FILRAW = '/x/{name}.RAW'\n $END\n $BASIS\n METABO = '{name} ',\n"
        text += f" CONC = {2 * number}., TRAMP = 2., VOLUME = 1., ISHIFT = {number}\n $END\n"
        text += "".join(f"{v:12.5E}" + "\n" * (i % 6 == 5) for i, v in enumerate(values)) + "\n"
    path.write_text(text)
    return path


def jmrui(fids, folder):
    folder.mkdir()
    for name, fid in fids.items():
        text = "jMRUI Data Textfile\n\nPointsInDataset: 1024\nDatasetsInFile: 1\n"
        text += f"SamplingInterval: {DWELL * 1e3}\nTransmitterFrequency: {MHZ * 1e6}\n\n"
        text += "sig(real)\tsig(imag)\nSignal 1 out of 1 in file\n"
        (folder / f"{name}.txt").write_text(text + "".join(f"{z.real}\t{z.imag}\n" for z in fid))
    (folder / "notes.txt").write_text("Simulated for the tests")
    return folder


def fsl(fids, folder):
    folder.mkdir()
    for name, fid in fids.items():
        fid = 1e-3j * (fid * np.exp(2j * np.pi * 1.65 * MHZ * TIME)).conj()  # centred on 3 ppm
        basis = {"basis_re": fid.real.tolist(), "basis_im": fid.imag.tolist(), "basis_name": name}
        basis |= {"basis_dwell": DWELL, "basis_centre": MHZ, "basis_width": 2}
        (folder / f"{name}.json").write_text(json.dumps({"basis": basis}))
    (folder / "sequence.json").write_text('{"B0": 3}')
    return folder / "Cr.json"


@pytest.fixture(scope="module")
def voxel():
    return planted(people("normal", 1, seed=4), snr=100)


def test_every_format_gives_the_same_amounts(fids, voxel, tmp_path):
    scan, truth = voxel
    paths = [write(fids, tmp_path / write.__name__) for write in (lcmodel, jmrui, fsl)]
    first, *others = (mrs.metabolite_maps(scan, path) for path in paths)
    assert first["tcr"].header["fit"]["basis"] == "lcmodel"
    for key in ("tnaa", "tcr", "tcho", "glx", "ins"):
        assert first[key].array == pytest.approx(truth[key].item(), rel=0.15)
        for maps in others:
            assert maps[key].array == pytest.approx(first[key].array, rel=0.01)
    prepared = mrs.metabolite_maps(mrs.preprocess(scan), paths[0])
    assert prepared["tcho_tcr"].array == pytest.approx(first["tcho_tcr"].array, rel=0.05)


def test_a_metabolite_of_the_users_own_gets_its_key(fids, voxel, tmp_path):
    scan, _ = voxel
    acetate = 3 * np.exp(2j * np.pi * (1.9 - 4.65) * MHZ * TIME - 2 * np.pi * TIME)
    maps = mrs.metabolite_maps(scan, jmrui(fids | {"Ace": acetate}, tmp_path / "basis"))
    assert maps["ace"].array < 3 * maps["ace_sd"].array and "asc" not in maps


@pytest.mark.parametrize(
    "changes,message",
    [
        ({"header": "HZPPPM = 63.9"}, "is for 63.9 MHz, but the scan is at 127.7"),
        ({"header": f"HZPPPM = {MHZ}, ECHOT = 144."}, "echo time of 144 ms, but the scan has 30"),
        ({"dwell": -DWELL}, "encrypted"),
        ({"header": ""}, "does not give its dwell time in s and its frequency"),
    ],
)
def test_a_basis_that_does_not_suit(fids, voxel, tmp_path, changes, message):
    with pytest.raises(mrs.InputError, match=message):
        mrs.metabolite_maps(voxel[0], lcmodel({"Cr": fids["Cr"]}, tmp_path / "a.BASIS", **changes))


def test_what_is_no_whole_basis(fids, voxel, tmp_path):
    path = lcmodel({"NAA": fids["NAA"]}, tmp_path / "a.BASIS")
    with pytest.raises(mrs.InputError, match="needs creatine"):
        mrs.metabolite_maps(voxel[0], path)
    path.write_text(path.read_text()[:-500])
    (tmp_path / "empty").mkdir()
    for wrong, message in ((path, "cut short: NAA"), (tmp_path / "empty", "expected a basis set")):
        with pytest.raises(mrs.InputError, match=message):
            read_basis(wrong)


def test_the_challenges_two_formats_agree(data):
    folder = data / "spectra/fitting_challenge"
    scan = mrs.read(folder / "jmrui/dataset1_WS.txt", echo_time=0.03)
    one, other = (mrs.metabolite_maps(scan, folder / n) for n in ("basis", "press3T_30ms.BASIS"))
    for key in ("tnaa", "tcr", "tcho", "glx"):
        assert one[key].array == pytest.approx(other[key].array, rel=0.02)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            '{\n"basis": {\n"basis_re": [1,, 2]}}',
            "Cr.json: .* not plain JSON, at line 3, column 16",
        ),
        ('{"basis": {"basis_re": [1], "basis_im": [1]}}', "lacks basis_dwell, basis_centre"),
    ],
)
def test_a_faulty_json_file_is_named_with_its_fault(text, cause, tmp_path):
    (tmp_path / "Cr.json").write_text(text)
    with pytest.raises(mrs.InputError, match=cause):
        read_basis(tmp_path)
