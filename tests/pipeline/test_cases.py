import numpy as np
import pytest
from pydicom import uid

import napari_mrs as mrs
from dicom_images import classic, item, noise, rtstruct, saved

SQUARE = {"GTV": [[(x, y, 1) for x, y in ((0.5, 0.5), (3.5, 0.5), (3.5, 3.5), (0.5, 3.5))]]}
OTHERS = {
    "patient ID": {"PatientID": "someone else"},
    "study": {"StudyInstanceUID": uid.generate_uid()},
    "frame of reference": {"FrameOfReferenceUID": uid.generate_uid()},
}


def case_with(folder, column, other, registered=""):
    saved(folder / "t2", classic(noise()))
    saved(folder / column, other)
    (folder / "cohort.csv").write_text(f"t2,{column},Registered\nt2,{column},{registered}\n")
    return mrs.load_case(mrs.read_cohort(folder / "cohort.csv")[0])


@pytest.mark.parametrize("column", ["adc", "truth", "mask"])
@pytest.mark.parametrize("fact", OTHERS)
def test_a_file_of_another_examination_is_refused(tmp_path, column, fact):
    other = classic(noise(), number=2) if column == "adc" else rtstruct(SQUARE)
    assert case_with(tmp_path / "same", column, other).channels
    for dataset in other:
        dataset.update(OTHERS[fact])
    with pytest.raises(mrs.InputError, match=f"{column} has another {fact} than t2"):
        case_with(tmp_path / "other", column, other)
    assert case_with(tmp_path / "vouched", column, other, registered="Yes").channels


def test_contours_go_by_the_frame_of_reference_that_they_refer_to(tmp_path):
    (contours,) = rtstruct(SQUARE)
    contours.ReferencedFrameOfReferenceSequence = [item(**OTHERS["frame of reference"])]
    del contours.FrameOfReferenceUID
    with pytest.raises(mrs.InputError, match="truth has another frame of reference"):
        case_with(tmp_path, "truth", [contours])


def test_a_real_pet_and_its_contours_are_one_examination(data, tmp_path):
    files = sorted((data / "imaging/sarcoma/STS_002/dicom").iterdir())
    (tmp_path / "cohort.csv").write_text(f"pet,truth\n{files[0]},{files[-1]}\n")
    case = mrs.load_case(mrs.read_cohort(tmp_path / "cohort.csv")[0])
    assert all(case.truth["truth"].identity[1:])
    assert case.truth["truth"].identity == case.channels["pet"].identity
    assert np.count_nonzero(case.truth["truth"].array) > 500
