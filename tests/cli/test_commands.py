import logging
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from dicom_images import classic, noise, pet, saved
from napari_mrs import phantoms
from napari_mrs.cli import main
from pages import page
from toys import Threshold, hot_case, hot_cohort


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mé dical")
    hot_cohort(folder)
    mrs.save(phantoms.single_voxels(counts=(6, 6, 6)), folder / "single.csv")
    mrs.save(phantoms.brain().spectra, folder / "grid.nii.gz")
    mrs.save(mrs.train("smm", folder / "single.csv"), folder / "smm.mrsmodel")
    (folder / "empty.nii.gz").touch()
    (folder / "cut.nii.gz").write_bytes((folder / "grid.nii.gz").read_bytes()[:5000])
    (folder / "images.csv").write_text("spectra,label\ncohort/p0/pet.nii.gz,low\n")
    return folder


@pytest.fixture
def run(files, tmp_path, monkeypatch, capsys):
    """Run a command line among `files`, with OUT standing for a new path."""

    def run(line):
        monkeypatch.chdir(files)
        monkeypatch.setattr(logging.getLogger("napari_mrs"), "handlers", [])
        words = [word.replace("OUT", str(tmp_path / "out")) for word in line.split()]
        monkeypatch.setattr(sys, "argv", ["napari-mrs", *words])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_train_then_apply_to_one_file(run, tmp_path):
    assert run("train smm single.csv -o OUT.mrsmodel --published --set steps=5")[0] == 0
    assert "estimator = descent" in run("info OUT.mrsmodel")[1]
    assert mrs.load_model(tmp_path / "out.mrsmodel").method.steps == 5
    status, said, _ = run("apply smm.mrsmodel grid.nii.gz -o OUT")
    finding = mrs.finding_of(mrs.load_result(tmp_path / "out/grid"))
    assert finding.text.startswith("High-grade pattern in ")
    assert (status, said.splitlines()[0]) == (
        0,
        f"grid: {finding}; model trained on simulated data",
    )
    names = {path.name for path in (tmp_path / "out/grid").iterdir()}
    assert names >= {"labels.nii.gz", "probabilities.nii.gz", "maps", "voxels.csv", "result.json"}
    assert "high" in run("info OUT/grid")[1]


def test_files_are_told_by_their_content(run, files, tmp_path):
    (files / "model").write_bytes((files / "smm.mrsmodel").read_bytes())
    (files / "tabs.txt").write_text("case\tspectra\nfirst\tgrid.nii.gz\n")
    scan = phantoms.single_voxels(counts=(1, 1, 1))[0]
    stored = scan.spectra.fid.ravel().conj()
    np.savetxt(files / "fid.csv", np.column_stack([stored.real, stored.imag]), delimiter=",")
    assert "a model of smm" in run("info model")[1]
    assert run("apply model tabs.txt -o OUT")[1].startswith("first: High-grade")
    stated = f"--mhz {scan.spectra.mhz} --dwell {scan.spectra.dwell}"
    assert run(f"apply model fid.csv -o OUT {stated}")[1].startswith("fid: Normal pattern")


def test_evaluate_quotes_its_command(run, tmp_path):
    line = "evaluate smm single.csv --folds 3 --against smm:published --sweep min_snr=2,4"
    status, said, _ = run(f"{line} -o OUT")
    assert (status, said.count("95 % interval")) == (0, 2)
    assert f"napari-mrs {line} -o" in (tmp_path / "out/report.html").read_text("utf-8")


def test_real_labels_export_as_seg(run, data, tmp_path):
    case = data / "imaging/prostate/ProstateX0000"
    assert run(f"export {case}/truth.nii.gz {case}/dicom/t2.zip -o OUT.dcm")[0] == 0
    assert mrs.read(tmp_path / "out.dcm").array.astype(bool).sum() == 414


def test_measure_says_what_it_found_and_gives_status_1_for_a_failed_case(run, files, tmp_path):
    status, said, _ = run("measure cohort.csv -o OUT --classes 1=core")
    assert (status, said.splitlines()[0]) == (0, "p0, truth: 1 lesion, 0.9 mL")
    assert ",core," in (tmp_path / "out/lesions.csv").read_text()
    (files / "half.csv").write_text("case,truth\na,cohort/p0/truth.nii.gz\nb,empty.nii.gz\n")
    status, _, complaint = run("measure half.csv -o OUT --overwrite")
    assert (status, complaint.split(":")[:2]) == (1, ["failed", " b"])


def test_export_writes_each_format_and_refuses_options_of_another(run, tmp_path):
    result = mrs.apply(Threshold, case := hot_case())
    mrs.save(result, tmp_path / "out/result")
    saved(tmp_path / "out/t2", classic(noise(result.grid.shape), result.affine))
    line = "export OUT/result OUT/t2 -o OUT/"
    assert run(f"{line}seg.dcm --no-normal")[0] == run(f"{line}rt.dcm --format RTSTRUCT")[0] == 0
    for name in ("seg.dcm", "rt.dcm"):
        (row,) = mrs.measure(tmp_path / "out" / name, case)
        assert row["pet_tlg"] == pytest.approx(result.lesions[0]["pet_tlg"], rel=1e-5)
    assert run(f"{line}map.dcm --format map --name normal")[0] == 0
    assert np.array_equal(mrs.read(tmp_path / "out/map.dcm").array, result.probabilities[..., 0])
    assert "--overwrite replaces it" in run(f"{line}map.dcm --format map")[2]
    assert "--name does not go with --format seg" in run(f"{line}other.dcm --name normal")[2]
    assert "--format map" in run("export OUT/map.dcm OUT/t2 -o OUT/other.dcm")[2]


def test_some_failed_cases_give_status_1(run, files):
    (files / "mixed.csv").write_text("spectra\ngrid.nii.gz\ncut.nii.gz\n")
    status, _, complaint = run("apply smm.mrsmodel mixed.csv -o OUT")
    assert (status, complaint.split(":")[:2]) == (1, ["failed", " cut"])


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("info grid.nii.gz", "127.7"),
        ("info cohort/p0/pet.nii.gz", "tilted"),
        ("info single.csv", "high = 6; low = 6; normal = 6"),
        ("methods", "sfcm-svm"),
        ("methods smm", "(published: descent)"),
        ("methods mixtures", "repeats"),
        ("apply sfcm cohort/p0/pet.nii.gz -o OUT", "pet: Tumour pattern in 1 lesion"),
        ("map peak grid.nii.gz --peak cho/cr -o OUT.nii.gz", "out.nii.gz"),
        ("map quality grid.nii.gz -o OUT", "snr.nii.gz"),
        (
            "map adc cohort/p0/pet.nii.gz cohort/p1/pet.nii.gz --b-values 0,800 -o OUT.nii",
            "out.nii",
        ),
    ],
)
def test_a_command_answers(run, line, said):
    status, output, _ = run(line)
    assert status == 0
    assert said in output


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("apply smm.mrsmodel absent.nii.gz -o OUT", "absent.nii.gz: no such file"),
        ("apply smm.mrsmodel empty.nii.gz -o OUT", "empty.nii.gz: the file is empty"),
        ("apply smm.mrsmodel cut.nii.gz -o OUT/deeper", "cut short"),
        ("apply smm.mrsmodel cohort/p0/pet.nii.gz -o OUT", "expected spectra; found an image"),
        ("apply smm.mrsmodel cohort.csv -o OUT", "smm takes spectra"),
        ("apply smm.mrsmodel grid.nii.gz -o OUT --set steps=3", "set when it is trained"),
        ("apply absent.mrsmodel grid.nii.gz -o OUT", "no such model file"),
        ("apply grid.nii.gz grid.nii.gz -o OUT", "not a napari-mrs model"),
        ("apply smm grid.nii.gz -o OUT", "at least two classes"),
        ("apply sfcm grid.nii.gz -o OUT", "sfcm takes images"),
        ("apply sfcm cohort.csv -o OUT --channels pet,adc", "needs the channel adc; found pet"),
        ("apply sfcm cohort.csv -o grid.nii.gz", "cannot write"),
        ("apply sfcm cohort.csv -o OUT --jobs 0", "jobs must be"),
        ("train smn single.csv -o OUT", "got 'smn'"),
        ("train smm single.csv -o OUT --set stepz=3", "no parameter 'stepz'"),
        ("train smm single.csv -o OUT --set steps", "NAME=VALUE"),
        ("train smm images.csv -o OUT", "expected spectra; found an image"),
        ("train smm single.csv -o single.csv --overwrite", "is an input"),
        ("train smm single.csv -o smm.mrsmodel", "--overwrite"),
        ("train smm grid.nii.gz -o OUT", "grid.nii.gz"),
        ("evaluate smm single.csv -o OUT --folds many", "folds must be"),
        ("study nothing single.csv -o OUT", "study must be one of"),
        ("map peak grid.nii.gz -o OUT.nii --peak gold", "got 'gold'"),
        ("map peak grid.nii.gz -o grid.nii.gz --overwrite", "is an input"),
        ("view absent.nii", "no such file"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(run, tmp_path, line, cause):
    status, _, complaint = run(line)
    assert (status, complaint.count("\n")) == (2, 1)
    assert cause in complaint
    assert not list(tmp_path.iterdir())


def imported_by(code):
    script = f"import atexit, sys\natexit.register(lambda: print(*sys.modules))\n{code}"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_help_loads_nothing_heavy():
    code = "sys.argv[1:] = ['--help']\nfrom napari_mrs.cli import main\nmain()"
    assert imported_by(code).isdisjoint({"numpy", "rich.console"})


def test_only_the_viewer_needs_qt():
    code = (
        "import napari_mrs as mrs\n"
        "[getattr(mrs, name) for name in dir(mrs) if name not in ('show', 'viewer')]"
    )
    assert imported_by(code).isdisjoint({"napari", "qtpy"})


def test_the_viewer_imports_after_the_core():
    assert "napari" in imported_by("import napari_mrs as mrs; mrs.train, mrs.viewer.open_window")


def test_a_validation_draws_its_curves_without_the_slow_import_of_matplotlib(files, tmp_path):
    code = (
        "import sys, napari_mrs as mrs;"
        "mrs.evaluate('smm', sys.argv[1], folds=2, output=sys.argv[2]);"
        "assert 'matplotlib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, files / "single.csv", tmp_path], check=True)
    charts = page(tmp_path / "report.html").all("figure", "curves")
    assert [c.all("text")[0].text for c in charts] == ["ROC over cases", "Calibration over cases"]


def test_info_tells_a_label_image_from_a_channel(run, tmp_path):
    case = hot_case()
    mrs.save(case.channels["pet"], tmp_path / "out/pet.nii.gz")
    mrs.save(
        mrs.Volume(case.truth["truth"].array, case.truth["truth"].affine), tmp_path / "out/a.nii"
    )
    (tmp_path / "out/cohort.csv").write_text("case,pet,drawn\np1,pet.nii.gz,a.nii\n")
    assert "cannot be used: drawn is a label image" in run("info OUT/cohort.csv")[1]
    said = run("info OUT/a.nii")[1]
    assert "labels, for use as a mask or truth" in said and "as a channel" not in said


def test_a_lone_dicom_folder_is_a_channel_by_its_modality(run, tmp_path):
    saved(tmp_path / "out/Smith", pet(noise()))
    assert run("apply sfcm OUT/Smith -o OUT/maps")[0] == 0
    assert mrs.load_result(tmp_path / "out/maps/Smith").provenance["channels"] == ["pet"]


def test_apply_prints_the_doubts_of_a_verdict_and_names_the_channel_with_no_data(run, tmp_path):
    case = phantoms.prostate()
    mask, adc = case.mask, case.channels["adc"]
    edge = np.rint(adc.grid.to_indices(mask.grid.to_ras(np.argwhere(mask.array)))).astype(int)
    values = adc.array.astype(np.float32)
    values[: edge[:, 0].min() + 2] = np.nan
    channels = {"pet": case.channels["pet"], "adc": replace(adc, array=values)}
    mrs.save([replace(case, channels=channels)], tmp_path / "out/cohort.csv")
    finding, doubts, *_ = run("apply sfcm OUT/cohort.csv -o OUT/maps")[1].splitlines()
    assert "Tumour pattern" in finding
    assert re.match(r"  .*\d+ other voxels have no data in adc\.", doubts)


def test_a_saved_result_is_not_exported_into_another_patients_study(run, tmp_path):
    saved(tmp_path / "out/one", pet(noise()))
    saved(tmp_path / "out/other", pet(noise(), PatientID="B", FrameOfReferenceUID="1.2.3"))
    command = [sys.executable, "-c", "from napari_mrs.cli import main; main()"]
    subprocess.run(
        [*command, "apply", "sfcm", "one", "-o", "maps"], cwd=tmp_path / "out", check=True
    )
    assert run("export OUT/maps/one OUT/one -o OUT/a.dcm")[0] == 0
    status, _, error = run("export OUT/maps/one OUT/other -o OUT/b.dcm")
    assert status == 2 and "another frame of reference" in error and "--registered" in error
    assert not (tmp_path / "out/b.dcm").exists()
    assert run("export OUT/maps/one OUT/other -o OUT/b.dcm --registered")[0] == 0
