import gzip

import numpy as np

import napari_mrs as mrs
from dicom_images import OBLIQUE, classic, holds_identity, pet, rtstruct, saved
from napari_mrs.io import read_outline


def test_from_a_study_folder_to_a_lesion_and_back_with_no_identity_between(tmp_path, caplog):
    rng, grid = np.random.default_rng(0), mrs.Grid((40, 36, 20), OBLIQUE)
    lesion = np.zeros(grid.shape, bool)
    lesion[10:22, 12:22, 6:12] = True
    activity, t2 = (rng.normal(2500, 150, grid.shape) + gain * lesion for gain in (20_000, 900))
    corners = [(9.5, 11.5), (21.5, 11.5), (21.5, 21.5), (9.5, 21.5)]
    drawn = [[(*corner, z) for corner in corners] for z in range(6, 12)]
    saved(
        study := tmp_path / "study",
        pet(activity.astype(np.uint16), number=2, SeriesDescription="PET Zyxwell"),
        classic(t2.astype(np.uint16), number=5, SeriesDescription="t2 ID77341"),
        rtstruct({"GTV": drawn, "Quorra's bladder": drawn[:2]}),
    )
    (tmp_path / "cohort.csv").write_text(
        "case,pet,t2,truth,select\nc1,study,study,study,pet.series=2; t2.series=5; truth.segment=1"
    )
    (entry,) = mrs.read_cohort(tmp_path / "cohort.csv")
    case = mrs.load_case(entry)
    assert (case.truth["truth"].array == lesion).all()

    result = mrs.apply("sfcm", case)
    (row,) = result.lesions
    assert abs(row["pet_suvpeak"] - 9) < 0.2
    assert abs(row["volume_ml"] / (lesion.sum() * grid.voxel_ml) - 1) < 0.3
    mrs.save(result, tmp_path / "out")
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    contents = [(gzip.open if path.suffix == ".gz" else open)(path, "rb") for path in files]
    assert len(files) > 3
    for file in contents:
        with file:
            assert not holds_identity(file.read(), caplog.text)

    mrs.export_seg(result, study, tmp_path / "seg.dcm", select={"series": 5})
    assert (read_outline(tmp_path / "seg.dcm", grid).array == result.labels).all()
