"""jMRUI text."""

import pytest

import napari_mrs as mrs
import spectra_files as files
from spectra_files import (
    FID,
    assert_text_holds,
)


def test_several_jmrui_signals_are_not_offered_for_averaging(tmp_path):
    scan = mrs.read(files.jmrui(tmp_path, [FID, 2 * FID]))
    assert scan.dims == ("user_0",)
    assert_text_holds(scan, [FID, 2 * FID])


def test_jmrui_with_a_whole_line_or_signal_missing_is_refused(tmp_path):
    with pytest.raises(mrs.InputError, match="expected 513 points, found 512"):
        mrs.read(files.jmrui(tmp_path, PointsInDataset=513))
    with pytest.raises(mrs.InputError, match="expected 2 signals, found 1"):
        mrs.read(files.jmrui(tmp_path, DatasetsInFile=2))


def test_jmrui_tells_the_nucleus_by_frequency_and_field(tmp_path):
    scan = mrs.read(files.jmrui(tmp_path, TransmitterFrequency="4.99E7"))
    assert (scan.nucleus, scan.centre_ppm) == ("31P", 0)
