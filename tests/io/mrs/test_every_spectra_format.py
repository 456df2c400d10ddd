"""What holds for every spectral format, on files that the tests write."""

import gzip
import pickle
import re
import struct
import subprocess
import sys
import traceback

import numpy as np
import pytest

import napari_mrs as mrs
import spectra_files as files
from napari_mrs.io.mrs import nifti_mrs
from spectra_files import DWELL, FID, IDENTITY, MHZ, NAA, STATED, WRITERS, tallest_ppm

TEXT_WRITERS = files.jmrui, files.lcmodel, files.columns
each_format = pytest.mark.parametrize("write", WRITERS, ids=lambda write: write.__name__)


def assert_anonymous(text):
    assert not [word for word in IDENTITY if re.search(rf"(?<![\d.]){word}", text)]


@each_format
def test_the_planted_signal_comes_back(write, tmp_path):
    scan = mrs.read(write(tmp_path), **STATED if write is files.columns else {})
    assert tallest_ppm(scan) == pytest.approx(NAA, abs=0.04)
    assert (scan.mhz, scan.nucleus) == (pytest.approx(MHZ), "1H")
    if scan.fid is not None:
        assert scan.dwell == pytest.approx(DWELL) and scan.fid.flags.writeable
        scale = 100 if write is files.pfile else 1
        np.testing.assert_allclose(scan.fid / scale, np.broadcast_to(FID, scan.shape), atol=0.02)


@each_format
def test_identity_reaches_no_value_file_or_output(write, tmp_path, capfd, recwarn):
    scan = mrs.read(write(tmp_path), **STATED)
    nifti_mrs.write(scan, tmp_path / "saved.nii")
    for content in pickle.dumps(scan), (tmp_path / "saved.nii").read_bytes():
        assert_anonymous(content.decode("latin-1"))
    assert_anonymous(f"{scan} {[str(warning.message) for warning in recwarn]}")
    assert capfd.readouterr() == ("", "")


@each_format
@pytest.mark.parametrize("share", [0.02, 0.5, 0.77, 0.93])
def test_a_file_cut_short_is_refused_by_name(write, share, tmp_path):
    path = write(tmp_path)
    whole = path.read_bytes()
    kept = whole[: int(share * len(whole))]
    if write in (files.columns, files.lcmodel):  # They state no length, so cut within a line.
        kept = whole[: kept.rindex(b"\n") + 20]
    path.write_bytes(kept)
    with pytest.raises(mrs.InputError, match=re.escape(path.name)):
        mrs.read(path, **STATED)


@pytest.mark.parametrize(
    ("write", "partner"),
    [
        (files.sdat, "scan.SPAR"),
        (files.dcm2niix, "scan.json"),
        (files.topspin, "acqus"),
        (files.topspin_processed, "procs"),
        (files.paravision, "method"),
        (files.varian, "procpar"),
    ],
)
def test_a_missing_partner_is_named(write, partner, tmp_path):
    path = write(tmp_path)
    path.with_name(partner).unlink()
    with pytest.raises(mrs.InputError, match=f"partner.*{partner}"):
        mrs.read(path)


def mutated(raw, random):
    raw = bytearray(raw)
    for _ in range(random.integers(1, 4)):
        words = [m.span() for m in re.finditer(rb"[-\d.]{1,12}", raw[:4000])]
        if words and random.random() < 0.5:
            start, end = words[random.integers(len(words))]
            odd = [b"", b"0", b"-1", b"nan", b"1e999", b"99999999999", files.NAME.encode()]
            raw[start:end] = odd[random.integers(len(odd))]
        else:
            at = random.integers(min(len(raw), 2000))
            raw[at : at + 2] = [b"\0\0", b"\xff\xff", b"\xff\x7f", random.bytes(2)][at % 4]
    return raw


@each_format
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_damaged_file_gives_spectra_or_one_anonymous_line(write, tmp_path, rounds=20):
    path, random = write(tmp_path), np.random.default_rng(0)
    originals = {part: part.read_bytes() for part in sorted(path.parent.iterdir())}
    for _ in range(rounds):
        for part, raw in originals.items():
            if part.suffix == ".gz":
                part.write_bytes(gzip.compress(mutated(gzip.decompress(raw), random)))
            else:
                part.write_bytes(mutated(raw, random) if random.random() < 0.8 else raw)
        try:
            scan = mrs.read(path, **STATED if write is files.columns else {})
        except mrs.InputError as error:
            assert str(error).startswith(str(path)) and "\n" not in str(error)
            assert "Warning" not in str(error)
            assert_anonymous("".join(traceback.format_exception(error, limit=0)))
        else:
            if isinstance(scan, mrs.Spectra):
                assert np.isfinite(scan.ppm).all() and (np.diff(scan.ppm) > 0).all()


@pytest.mark.parametrize(
    ("write", "changes"),
    [
        (files.rda, {"VectorSize": 10**9}),
        (files.rda, {"CSIMatrixSize[0]": 10**9}),
        (files.sdat, {"samples": 10**9}),
        (files.dicom, {"Rows": 60_000, "Columns": 60_000}),
        (files.dicom, {"NumberOfFrames": 10**9}),
        (files.jmrui, {"DatasetsInFile": 10**9}),
        (files.paravision, {"NR": 10**9}),
        (files.pfile, {"rhr_rh_file_contents": 1} | {f"rhr_{k}csi": 999 for k in "xyz"}),
    ],
)
def test_a_small_file_that_claims_to_be_huge_is_refused(write, changes, tmp_path):
    with pytest.raises(mrs.InputError, match="the limit is"):
        mrs.read(write(tmp_path, **changes))


def test_dicom_does_not_log_the_values_that_it_finds_odd(tmp_path, caplog):
    path = files.dicom(tmp_path, SeriesInstanceUID="1.2.3.4567.9")
    path.write_bytes(path.read_bytes().replace(b"1.2.3.4567.9", files.NAME.encode() + b"x"))
    mrs.read(path)
    assert_anonymous(caplog.text)


def test_a_small_table_that_spans_a_huge_sheet_is_refused(tmp_path):
    axis = ",".join(f"{ppm:.5f}" for ppm in np.linspace(0, 4, 20_000))
    (tmp_path / "set.csv").write_text(f"ppm,{axis}\n" + "a,1\n" * 20_000)
    with pytest.raises(mrs.InputError, match="differ too much in length"):
        mrs.read(tmp_path / "set.csv")


def test_nifti_with_endless_extensions_is_refused(tmp_path):
    header = bytearray(files.nifti(tmp_path).read_bytes()[:544])
    struct.pack_into("<q", header, 168, 544 + 16 * 10**6)
    raw = header + struct.pack("<4i", 16, 6, 0, 0) * 10**6
    (tmp_path / "scan.nii.gz").write_bytes(gzip.compress(raw, 1))
    with pytest.raises(mrs.InputError, match="extensions"):
        mrs.read(tmp_path / "scan.nii.gz")


def test_jcamp_that_repeats_a_value_without_end_is_refused(tmp_path):
    path = files.jcamp(tmp_path)
    path.write_text(path.read_text().replace("(X++(Y..Y))\n", "(X++(Y..Y))\n1 A1s99999999999\n"))
    with pytest.raises(mrs.InputError, match="the limit is"):
        mrs.read(path)


@pytest.mark.parametrize(
    ("writers", "needed"),
    [
        ((files.rda, files.jmrui, files.lcmodel), set()),
        ((files.sdat,), {"scipy"}),
        ((files.nifti_gz,), {"nibabel", "pydicom", "scipy"}),  # nibabel imports the other two.
    ],
)
def test_common_formats_import_only_the_library_that_reads_them(writers, needed, tmp_path):
    paths = [str(write(tmp_path)) for write in writers]
    heavy = {"spec2nii", "nmrglue", "pandas", "SimpleITK", "scipy", "nibabel", "pydicom"}
    code = (
        f"import sys, napari_mrs; [napari_mrs.read(path) for path in {paths}]; "
        f"print({heavy - needed} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("write", [write for write in WRITERS if write not in TEXT_WRITERS])
def test_zeros_after_the_signal_are_padding(write, tmp_path):
    path = write(tmp_path)
    clean = mrs.read(path, **STATED)
    path.write_bytes(path.read_bytes() + bytes(3000))
    np.testing.assert_array_equal(mrs.read(path, **STATED).spectrum, clean.spectrum)


def test_a_zero_filled_text_fid_has_the_points_of_its_header(tmp_path):
    filled, header = np.pad(FID, (0, 512)), " $SEQPAR NUNFIL=512 $END\n"
    for path in (
        files.jmrui(tmp_path, [filled], PointsInDataset=512),
        files.lcmodel(tmp_path, filled, header),
    ):
        files.assert_text_holds(mrs.read(path, **STATED), FID)


@pytest.mark.parametrize("write", [files.rda, files.sdat, files.topspin, files.varian])
def test_anything_else_after_the_signal_is_refused(write, tmp_path):
    path = write(tmp_path)
    path.write_bytes(path.read_bytes() + bytes(3000) + b"\1")
    with pytest.raises(mrs.InputError, match="longer than its header says"):
        mrs.read(path)
