"""A name, ID and birth date planted in a scan reach nothing that a run writes or says."""

import gzip
import re
import zipfile

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

import napari_mrs as mrs
import spectra_files
from dicom_images import classic, noise, pet, saved
from napari_mrs.cli.options import command_line
from napari_mrs.data import Entry, means_patient, shareable
from spectra_files import DWELL, IDENTITY, MHZ, WRITERS
from toys import Threshold, hot_case, oblique


class AnySpectrum(Threshold):
    takes = "spectra"
    preparation = mrs.Preparation(preset="none", ppm_range=(1.5, 3.5), min_snr=0)


def nifti_image(folder):
    image = nib.Nifti1Image(hot_case().channels["pet"].array, oblique())
    image.header["descrip"], image.header["db_name"] = " ".join(IDENTITY), IDENTITY[0]
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", str(IDENTITY).encode()))
    nib.save(image, path := folder / "pet.nii")
    return path


def nrrd_image(folder, name="pet.nrrd"):
    image = sitk.GetImageFromArray(hot_case().channels["pet"].array)
    for key in ("0010|0010", "PatientName", "content", "Comment"):
        image.SetMetaData(key, " ".join(IDENTITY))
    sitk.WriteImage(image, path := folder / name)
    return path


def meta_image(folder):
    return nrrd_image(folder, "pet.mha")


def text_of(path):
    if path.suffix == ".mrsmodel":
        return zipfile.ZipFile(path).read("model.json").decode()
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return re.sub(r'base64,[^"]*|[0-9a-f]{64}', "", content.decode("latin-1"))


@pytest.mark.parametrize("write", [*WRITERS, nifti_image, nrrd_image, meta_image])
def test_no_output_holds_identity(write, tmp_path, caplog, capfd):
    (scans := tmp_path / "scans").mkdir()
    method, column = (AnySpectrum, "spectra") if write in WRITERS else (Threshold, "pet")
    cohort = [Entry("a", "a", {column: write(scans)}, stated={"mhz": MHZ, "dwell": DWELL})]
    model = mrs.train(method, cohort)
    mrs.save(model, tmp_path / "out/m.mrsmodel")
    mrs.apply_cohort(model, cohort, tmp_path / "out")
    assert np.any(mrs.load_result(tmp_path / "out/a").labels)
    texts = [text_of(path) for path in (tmp_path / "out").rglob("*") if path.is_file()]
    for text in (*texts, caplog.text, *capfd.readouterr()):
        assert not [word for word in IDENTITY if re.search(rf"(?<![\d.]){word}", text)]


@pytest.mark.parametrize(
    "heading", ["Patient MRN", "Patient ID", "Patienten-Nr.", "ID del paciente"]
)
def test_outputs_hold_no_path_and_no_identifying_column(heading, tmp_path, caplog):
    rows = [f"case,{heading},Surname,Date of birth,site,pet,truth"]
    for number, mrn in enumerate(("7700123", "7700123", "7700456", "7700789")):
        case, folder = hot_case(seed=number), tmp_path / f"Secret Name {number}"
        mrs.save(case.channels["pet"], folder / "secret pet.nii.gz")
        mrs.save(case.truth["truth"], folder / "truth.nii.gz")
        files = f"{folder.name}/secret pet.nii.gz,{folder.name}/truth.nii.gz"
        rows.append(f"c{number},{mrn},Secret,1907-03-09,north,{files}")
    (folder / "secret pet.nii.gz").write_bytes(b"\x1f\x8b\x08 cut short")
    (table := tmp_path / "cohort.csv").write_text("\n".join(rows))
    saved = mrs.save(mrs.read_cohort(table), tmp_path / "saved.csv")

    cases = mrs.apply_cohort(Threshold, saved, tmp_path / "out/maps")
    scores = mrs.evaluate(Threshold, table, output=tmp_path / "out/scores")
    assert [row["patient"] for row in cases] == ["c0", "c0", "c2", "c3"]
    assert [row["patient"] for row in scores.cases] == ["c0", "c0", "c2", "c3"]
    assert cases[3]["message"].startswith("the pet file: ") and cases[3]["site"] == "north"
    assert str(folder) in caplog.text
    for file in (tmp_path / "out").rglob("*"):
        if file.suffix in (".csv", ".json", ".html"):
            text = re.sub(r"base64,[^\"]*|[0-9a-f]{64}|0\.\d+", "", file.read_text()).lower()
            assert not re.search(f"secret|7700|1907-|{re.escape(tmp_path.name.lower())}", text), (
                file
            )


def test_the_patient_is_known_by_the_usual_headings():
    usual = (
        "MRN; Patient MRN; Pt MRN; Hospital MRN; MRN no.; Patient identifier; Subject identifier; "
        "Patient ID no; Patient UID; Patient #; Medical record #; Identifiant du patient"
    )
    others = ["mRNA", "Patient age", "Hospital", "Study UID", "#"]
    assert list(filter(means_patient, usual.split("; ") + others)) == usual.split("; ")


def test_notes_that_identify_are_known_by_their_usual_headings():
    identifying = (
        "Patient surname; Patient's last name; Pt name; Patient initials; Patient DOB; Telephone; "
        "E-mail address; Name, Vorname; Nachname; Geburtsdatum; Geb.-Dat.; Fallnummer; Achternaam; "
        "Prénom; Nom du patient; Date de naissance; Téléphone; Apellidos; Fecha de nacimiento; "
        "Data de nascimento; Cognome; Data di nascita; Nom et prénom; Nom de famille; "
        "Nombre y apellidos; Nombre completo; Nome e cognome; Name of patient; Patient's name; "
        "Patient name (last, first); DOB [dd/mm/yyyy]; Geburtsname; N° patient; Adresse; Adres; "
        "Dirección; Indirizzo; Teléfono; Telefoon; E-mail; Codice fiscale; DNI; "
        "First and last name; Name/DOB; Name / age; Acc No; Accession #; "
        "MRN at referring site; SSN; Mother's DOB"
    )
    harmless = "age; sex; site; pT; Gleason; scanner name; Diagnose; birth weight; nominal dose"
    harmless += "; mRNA; Patient/control; # lesions; hospital"
    notes = dict.fromkeys(f"{identifying}; {harmless}".split("; "), "x")
    assert list(shareable(mrs.Case(notes=notes))[1]) == harmless.split("; ")


@pytest.mark.parametrize("sequence", ["/usr/g/research/jsmith/probe-p", r"%Seq%\jsmith\probe-p"])
def test_a_header_names_no_site(sequence, tmp_path):
    fields = {"Manufacturer": "GE", "ManufacturersModelName": "WARD7MR", "SequenceName": sequence}
    scan = mrs.read(spectra_files.nifti(tmp_path, **fields))
    assert scan.header["SequenceName"] == "probe-p"
    assert not re.search("WARD7MR|jsmith", text_of(mrs.save(scan, tmp_path / "saved.nii.gz")))


def test_a_ge_file_loses_its_system_id(data):
    scan = mrs.read(data / "spectra/phantoms/ge/P1751_1.5T_030_2000.7")
    assert scan.header["Manufacturer"] == "GE" and "ManufacturersModelName" not in scan.header


@pytest.mark.parametrize("given", [["--scheduler", "tcp://ward7:8786"], ["--scheduler=[::1]:8786"]])
def test_a_quoted_command_names_no_host(given, monkeypatch):
    monkeypatch.setattr("sys.argv", ["x", "evaluate", "smm", "/Smith/all.csv", *given, "-o", "out"])
    assert command_line() == "napari-mrs evaluate smm all.csv -o out"


@pytest.mark.parametrize(
    ("series", "folder", "channel"),
    [
        (pet, "Smith_John", "pet"),
        (pet, "SMITH_JOHN_0412775_PET", "pet"),
        (pet, "pet_mumap", "pet_mumap"),
        (classic, "Smith_John", "mr"),
        (classic, "t2_tse", "t2_tse"),
        (classic, "T1 post, Smith", "t1_post"),
    ],
)
def test_a_dicom_folder_gives_a_model_only_the_words_that_describe_a_scan(
    series, folder, channel, tmp_path
):
    image = mrs.read(saved(tmp_path / folder, series(noise())))
    model = mrs.train(Threshold, image)
    assert model.channels == (channel,) and mrs.apply(model, image).labels.any()
    assert "smith" not in text_of(mrs.save(model, tmp_path / "m.mrsmodel")).lower()
