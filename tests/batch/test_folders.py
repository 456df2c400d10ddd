import pytest

import napari_mrs as mrs
from dicom_images import classic, noise, pet, saved


@pytest.mark.parametrize("name", ["IM{:04}.dcm", "1.3.12.2.1107.{}", "DOE_JANE.{:04}"])
def test_the_loose_slices_of_a_series_are_one_channel(name, tmp_path):
    for case in ("p1", "p2"):
        saved(tmp_path / case, pet(noise()), classic(noise(seed=1), SeriesInstanceUID="1.2.3"))
        for number, path in enumerate(sorted((tmp_path / case).iterdir())):
            path.rename(path.with_name(name.format(number)))
    cohort = mrs.find_cohort(tmp_path)
    assert [sorted(entry.channels) for entry in cohort] == [["mr", "pet"]] * 2
    assert (mrs.load_case(cohort[1]).channels["mr"].array == noise(seed=1)).all()


def test_loose_series_of_one_modality_are_not_told_apart_by_chance(tmp_path):
    saved(tmp_path / "p1", classic(noise()), classic(noise(seed=1), SeriesInstanceUID="1.2.3"))
    with pytest.raises(mrs.InputError, match="p1 holds the slices of several MR series"):
        mrs.find_cohort(tmp_path)
