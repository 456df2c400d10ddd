"""The signal mixture model and convex NMF against their papers' loops, batched in NumPy."""

import numpy as np
from scipy.optimize import nnls
from sklearn.cluster import KMeans

import napari_mrs as mrs
from harness import Row, data_folder, main, seconds


def batched_descent(spectra, means, vectors, owner, steps=300, size=0.1):
    """Equations 5 to 10 for all spectra at once, in single precision."""
    member = np.eye(len(means), dtype=np.float32)[owner]
    alphas = spectra @ vectors.T - np.vecdot(vectors, means[owner])
    distances = np.column_stack([((spectra - mean) ** 2).sum(axis=1) for mean in means])
    residuals = distances - alphas**2 @ member
    weights = 1 - residuals / residuals.sum(axis=1, keepdims=True)
    weights /= weights.sum(axis=1, keepdims=True)
    atoms, count = np.concatenate([means, vectors]), len(means)
    for _ in range(steps):
        owners = weights @ member.T
        left = np.hstack([weights, owners * alphas]) @ atoms
        left -= spectra
        slope = 2 * size * (left @ atoms.T)
        weights = np.maximum(weights - slope[:, :count] - (alphas * slope[:, count:]) @ member, 0)
        weights /= weights.sum(axis=1, keepdims=True)
        alphas -= owners * slope[:, count:]
    return weights


def dense_convex_nmf(spectra, sources=3, iterations=500):
    """The updates of Ding, Li and Jordan on all inner products, then each spectrum's shares."""
    members = np.eye(sources, dtype=np.float32)[KMeans(sources, n_init=10).fit_predict(spectra)]
    products = spectra @ spectra.T
    plus, minus = np.maximum(products, 0), np.maximum(-products, 0)
    g = members + 0.2
    w = g / members.sum(axis=0)
    for _ in range(iterations):
        plus_w, minus_w = plus @ w, minus @ w
        g *= np.sqrt((plus_w + g @ (w.T @ minus_w)) / (minus_w + g @ (w.T @ plus_w)))
        w *= np.sqrt((plus @ g + minus_w @ (g.T @ g)) / (minus @ g + plus_w @ (g.T @ g)))
        g, w = np.maximum(g, 1e-12), np.maximum(w, 1e-12)
    found = spectra.T @ w
    return [nnls(found, spectrum)[0] for spectrum in spectra]


def prepared(cohort):
    grids = [mrs.preprocess(mrs.load_case(entry).spectra) for entry in cohort]
    return np.concatenate([grid.spectrum.real[grid.maps["usable"]] for grid in grids])


def run():
    folder = data_folder() / "simulated"
    single = mrs.read_cohort(folder / "single.csv")
    spectra = prepared(mrs.read_cohort(folder / "grids.csv"))
    default, published = (mrs.train(name, single).method for name in ("smm", "smm:published"))

    def peer():
        return batched_descent(spectra, **published.models_)

    np.testing.assert_allclose(published.predict(spectra).probabilities, peer(), atol=1e-3)
    theirs, name = seconds(peer), "the published descent, batched in NumPy"
    ours = seconds(lambda: default.predict(spectra), 10)
    what = f"{len(spectra):,} prepared spectra"
    yield Row(f"`smm` with uncertainty and unfamiliar flags, {what}", ours, theirs, name, "20×")
    ours = seconds(lambda: published.predict(spectra))
    yield Row(f"`smm --published`, {what}", ours, theirs, name, "2×")

    rows, nmf = np.arange(len(spectra)), mrs.get_method("convex-nmf:published")
    samples = mrs.Samples(spectra, 0 * rows - 1, (), np.ones(len(rows)), rows, rows, default.ppm_)
    ours = seconds(lambda: nmf.fit(samples).predict(spectra), 2)
    theirs, name = seconds(lambda: dense_convex_nmf(spectra), 1), "the published updates in NumPy"
    yield Row(f"`convex-nmf --published`, fit and apply, {what}", ours, theirs, name, "2×")


if __name__ == "__main__":
    main(run)
