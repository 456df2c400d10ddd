from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from napari_mrs_smm import posterior
from napari_mrs_smm.signal_mixture import SignalMixture
from napari_mrs_smm.tissues import Tissues
from planted_mixtures import (
    CENTRES,
    CLASSES,
    HEIGHTS,
    PPM,
    error,
    mixtures,
    noisy,
    peaks,
    pure,
    training,
    unit,
)


@pytest.fixture(scope="module")
def fitted():
    return SignalMixture().fit(training())


def deviations(prediction):
    return np.column_stack([prediction.maps[f"sd_{name}"] for name in CLASSES])


def test_planted_weights_are_found_better_than_by_descent(fitted):
    found = error(fitted, *mixtures())
    assert found < 0.003
    assert found < error(SignalMixture.published().fit(training()), *mixtures()) / 3


def test_the_sum_over_nodes_is_the_integral_over_the_prior(fitted):
    """Against weights drawn from the same prior, each scored by its own Gaussian in scipy."""
    tissues, model = Tissues(**fitted.tissues_), posterior.Posterior(**fitted.posterior_)
    rng = np.random.default_rng(0)
    # These spectra hold no outside lipid, so the clean half of the nodes has all the probability.
    prior = np.exp(np.split(model.log_prior, 2)[0].astype(float))
    nodes = model.nodes[rng.choice(len(prior), 1500, p=prior / prior.sum())]
    moves = rng.normal(0, 0.1, nodes.shape) * (nodes > 0)
    drawn = nodes + (nodes > 0) * (moves - (moves.sum(1) / (nodes > 0).sum(1))[:, None])
    amounts = tissues.amounts(drawn)
    means, covariances = (
        amounts @ tissues.centres @ model.basis,
        tissues.covariance(amounts, model.basis),
    )
    for shape in fitted.cosines.shapes(mixtures(3, noise=0.02)[0]):
        noise = posterior._MISFIT * posterior.noise_variance(model, shape) * np.eye(means.shape[1])
        log = [
            multivariate_normal.logpdf(shape @ model.basis, mean, covariance + noise)
            for mean, covariance in zip(means, covariances, strict=True)
        ]
        belief = np.exp(log - np.max(log))
        mean = np.average(drawn, 0, belief)
        (weights,), (spread,) = posterior.unmix(model, shape[None])
        np.testing.assert_allclose(weights, mean, atol=0.025)
        np.testing.assert_allclose(
            spread, np.average((drawn - mean) ** 2, 0, belief) ** 0.5, atol=0.02
        )


@pytest.mark.parametrize("noise", [0.01, 0.03])
def test_noise_is_measured_in_each_voxel(fitted, noise):
    clean = mixtures(noise=0)[0]
    spectra = clean + np.random.default_rng(0).normal(0, noise, clean.shape)
    model = posterior.Posterior(**fitted.posterior_)
    variances = posterior.noise_variance(model, spectra @ fitted.cosines.kept.T)
    assert variances.mean() ** 0.5 == pytest.approx(noise, rel=0.1)


def test_uncertainty_covers_the_truth_and_grows_with_noise(fitted):
    typical = []
    for noise in (0.004, 0.04):
        spectra, weights = mixtures(noise=noise)
        prediction = fitted.predict(spectra)
        within = np.abs(prediction.probabilities - weights) < 2 * deviations(prediction) + 0.02
        assert within.mean() > 0.9
        typical.append(deviations(prediction).mean())
    assert 1.5 * typical[0] < typical[1] < 0.2


@pytest.mark.parametrize(
    "shapes",
    [
        (peaks() * np.exp(0.25j)).real,
        peaks(CENTRES + 0.01).real,
        peaks(width=0.05).real,
        peaks(width=0.018).real,
    ],
    ids=["phase", "shift", "broader", "narrower"],
)
def test_faults_unseen_in_training_are_tolerated(fitted, shapes):
    spectra, weights = mixtures(shapes=shapes)
    assert error(fitted, spectra, weights) < 0.006
    assert not fitted.predict(spectra).unfamiliar.any()


def test_a_baseline_as_large_as_the_signal_is_tolerated(fitted):
    spectra, weights = mixtures()
    rolled = unit(spectra + unit(0.5 + np.sin(1.3 * PPM) - PPM / 4))
    assert error(fitted, rolled, weights) < 0.004
    assert not fitted.predict(rolled).unfamiliar.any()


@pytest.mark.parametrize("phase", [0, 1.5, 3])
def test_lipid_from_outside_does_not_make_a_tumour(phase):
    """One low-grade training spectrum has such lipid too, and so could lend its class to it."""
    samples, lipid = training(10), peaks(1.47, 0.06)[0]
    features = samples.features.copy()
    features[10] = unit(features[10] + 0.1 * lipid.real)
    method = SignalMixture().fit(replace(samples, features=features))
    rng = np.random.default_rng(1)
    healthy = pure(rng, np.zeros(30, int)) + 0.15 * (lipid * np.exp(1j * phase)).real
    assert method.predict(noisy(rng, healthy)).probabilities[:, 0].min() > 0.85


@pytest.mark.parametrize(("count", "limit"), [(5, 0.004), (1, 0.01)])
def test_a_few_voxels_of_one_patient_train(count, limit):
    samples = replace(training(count), patient=np.zeros(3 * count, int))
    assert error(SignalMixture().fit(samples), *mixtures()) < limit


@pytest.mark.parametrize("classes", [2, 5, 12, 30])
def test_any_number_of_classes(classes):
    rng = np.random.default_rng(0)
    kinds = {
        "heights": rng.random((classes, 40)) ** 4,
        "shapes": peaks(np.linspace(0.4, 3.8, 40)).real,
    }
    method = SignalMixture().fit(training(8, **kinds))
    spectra, weights = mixtures(100, **kinds)
    assert len(method.posterior_["nodes"]) < 1000
    assert error(method, spectra, weights) < 0.05 * weights.var()


def test_a_row_does_not_depend_on_its_company_or_the_order_of_classes(fitted):
    spectra, _ = mixtures(700)
    together = fitted.predict(spectra).probabilities
    np.testing.assert_allclose(fitted.predict(spectra[-1:]).probabilities, together[-1:], atol=1e-4)
    samples = training()
    turned = SignalMixture().fit(replace(samples, labels=2 - samples.labels))
    np.testing.assert_allclose(turned.predict(spectra).probabilities[:, ::-1], together, atol=1e-3)


@pytest.mark.parametrize("estimator", ["posterior", "descent"])
@pytest.mark.parametrize("points", [slice(None), slice(0, 2), slice(170, 190), slice(0, None, 10)])
def test_degenerate_training_still_gives_weights(estimator, points):
    """Two classes are the same single spectrum, on axes down to two points, and a voxel is 0."""
    samples = training(3)
    features = np.repeat(samples.features[[0, 0, -1]], 3, axis=0)[:, points]
    samples = replace(samples, features=unit(features), ppm=PPM[points])
    method = SignalMixture(estimator=estimator).fit(samples)
    weights = method.predict(np.r_[samples.features, 0 * features[:1]]).probabilities
    np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-4)
    np.testing.assert_allclose(weights[:, 0], weights[:, 1], atol=1e-2)


def test_explanation_recovers_the_planted_parts(fitted):
    rng = np.random.default_rng(3)
    planted = np.array([[0.5], [0.0], [0.5]]) * pure(rng, np.arange(3))
    baseline = 0.02 * np.cos(PPM)
    values = 7 * (planted.sum(axis=0) + baseline + rng.normal(0, 0.002, len(PPM)))
    plot = fitted.explain(values, unit(values), CLASSES)
    curves = {series.label: series.y / 7 for series in plot.series}
    assert list(curves) == ["spectrum", "fit", *CLASSES, "baseline", "residual"]
    np.testing.assert_allclose([curves[name] for name in CLASSES], planted, atol=0.02)
    np.testing.assert_allclose(curves["baseline"], baseline, atol=0.006)
    assert np.ptp(curves["spectrum"] - curves["fit"] - curves["residual"]) < 1e-6
    assert curves["residual"].std() < 0.003
    assert f"high {fitted.predict(unit(values)[None]).probabilities[0, 2]:.2f} ± " in plot.title


@pytest.mark.parametrize("estimator", ["posterior", "descent"])
def test_only_the_grossly_unexplained_is_unfamiliar(estimator):
    method = SignalMixture(estimator=estimator).fit(training())
    rng = np.random.default_rng(0)
    spectra, _ = mixtures(50)

    def flagged(rows):
        return method.predict(unit(rows)).unfamiliar.mean()

    assert flagged(noisy(rng, spectra, 0.04)) == 0
    assert flagged(np.array([[0, 0, 0, 0, 1, 0.3], [0.1, 0.3, 2, 0.5, 0.1, 0]]) @ peaks().real) == 0
    assert flagged(rng.normal(size=spectra.shape)) == 1
    assert flagged(-spectra) == 1
    foreign = unit(spectra + 1.2 * unit(peaks(2.4).real))
    assert flagged(foreign) == 1
    assert method.explain(foreign[0], foreign[0], CLASSES).title.startswith("Unfamiliar")


def test_a_tissue_missing_from_training_is_unfamiliar():
    method = SignalMixture().fit(training(heights=HEIGHTS[:2]))
    assert method.predict(pure(np.random.default_rng(0), np.full(20, 2))).unfamiliar.all()
