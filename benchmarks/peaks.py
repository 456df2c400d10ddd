"""Peak heights and their classifiers, against scipy and scikit-learn."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage, signal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neural_network import MLPClassifier

import napari_mrs as mrs
from harness import Row, main, seconds
from napari_mrs import phantoms

SEED = 901


def scripted_peaks(spectra, ppm, centres):
    """A rolling-minimum baseline, then scipy's widths, a spectrum at a time."""
    windows = [np.flatnonzero(np.abs(ppm - centre) <= 0.04) for centre in centres]
    for spectrum in spectra:
        floor = ndimage.grey_opening(ndimage.uniform_filter1d(spectrum, 3), 51)
        above = spectrum - ndimage.uniform_filter1d(floor, 25)
        tops = [window[above[window].argmax()] for window in windows]
        signal.peak_widths(above, tops, wlen=31)


def leave_one_out(method, rows):
    for left in range(len(rows.labels)):
        fields = ("features", "labels", "weights", "case", "patient")
        rest = replace(rows, **{name: np.delete(getattr(rows, name), left, 0) for name in fields})
        method.fit(rest).predict(rows.features[[left]])


def scripted_leave_one_out(estimator, heights, labels):
    for left in range(len(labels)):
        estimator.fit(np.delete(heights, left, 0), np.delete(labels, left))
        estimator.predict_proba(heights[[left]])


def run() -> Iterator[Row]:
    warnings.simplefilter("ignore")  # the peers' warnings of flat peaks and unfinished training
    cases, networks = phantoms.biopsies(SEED), mrs.get_method("peak-nn")
    rows = mrs.samples(networks, cases)
    heights = networks.split(rows.features)[0]
    for name, peer, peer_name, target in (
        ("peak-nn", MLPClassifier((2,), random_state=SEED), "one scikit-learn MLP a fold", "1×"),
        ("peak-lda", LinearDiscriminantAnalysis("lsqr", "auto"), "scikit-learn LDA", "2×"),
    ):
        method = mrs.get_method(name)
        yield Row(
            f"`{name}`, leaving out each of 28 biopsies",
            seconds(lambda method=method: leave_one_out(method, rows)),
            seconds(lambda peer=peer: scripted_leave_one_out(peer, heights, rows.labels)),
            peer_name,
            target,
        )

    brain = mrs.get_method("peak-lda", preset="brain")
    prepared = mrs.preprocess(phantoms.brain(seed=SEED).spectra)
    spectra = np.resize(prepared.spectrum.real[prepared.maps["usable"]], (4096, len(prepared.ppm)))
    voxels = mrs.Voxels(spectra, np.ones((64, 64, 1), bool), np.ones(3), prepared.ppm)
    yield Row(
        "Baseline, heights and widths of 4,096 brain spectra",
        seconds(lambda: brain.features(voxels)),
        seconds(lambda: scripted_peaks(spectra, prepared.ppm, brain.centres)),
        "scipy",
        "2×",
    )


if __name__ == "__main__":
    main(run)
