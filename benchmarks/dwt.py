"""Wavelet clustering from a draw of a large grid, against scikit-learn on all of it."""

from collections.abc import Iterator

import numpy as np
import pywt
from sklearn.cluster import AgglomerativeClustering

import napari_mrs as mrs
from harness import Row, main, seconds
from napari_mrs import phantoms

SEED, COUNT = 902, 8192


def scripted(spectra, ppm, method):
    """The paper's features, batched over spectra, and an exact linkage."""
    features = []
    for centre, width in zip(method.centres, method.widths, strict=True):
        coefficients = np.hstack(pywt.dwt(spectra[:, np.abs(ppm - centre) <= width / 2], "coif1"))
        features.append(np.percentile(coefficients, [0, 25, 50, 75, 100], axis=1).T)
    return AgglomerativeClustering(3).fit_predict(np.hstack(features))


def ours(spectra, ppm, method):
    count = len(spectra)
    features = method.features(mrs.Voxels(spectra, np.ones((count, 1, 1), bool), np.ones(3), ppm))
    one_case = np.zeros(count, int)
    method.fit(mrs.Samples(features, one_case - 1, (), np.ones(count), one_case, one_case))
    return method.predict(features)


def run() -> Iterator[Row]:
    method, rng = mrs.get_method("dwt"), np.random.default_rng(SEED)
    prepared = mrs.preprocess(phantoms.brain(seed=SEED).spectra, remove_baseline=True)
    usable = prepared.spectrum.real[prepared.maps["usable"]]
    spectra = rng.choice(usable, COUNT) + rng.normal(0, 0.003, (COUNT, len(prepared.ppm)))
    inputs = (spectra.astype(np.float32), prepared.ppm, method)
    yield Row(
        f"`dwt`, features and clusters of {COUNT:,} spectra",
        seconds(lambda: ours(*inputs)),
        seconds(lambda: scripted(*inputs)),
        "PyWavelets and scikit-learn",
        "2×",
    )


if __name__ == "__main__":
    main(run)
