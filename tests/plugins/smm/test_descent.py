import numpy as np
import pytest
from sklearn.decomposition import PCA

from napari_mrs_smm import descent
from napari_mrs_smm.tissues import ClassSpectra, split_by_class
from planted_mixtures import mixtures, training


def models_of(samples, energy=0.9):
    groups = [g._replace(spectra=g.spectra.astype(float)) for g in split_by_class(samples)]
    return descent.class_models([descent.components(group) for group in groups], energy)


def energy_of(models, spectrum, weights, alphas):
    """Equations 1, 2 and 4 as the paper writes them."""
    signal = sum(
        weight * (mean + alphas[models.owner == i] @ models.vectors[models.owner == i])
        for i, (weight, mean) in enumerate(zip(weights, models.means, strict=True))
    )
    return np.sum((spectrum - signal) ** 2)


@pytest.mark.parametrize("energy", [0.5, 0.9, 0.99])
def test_class_models_agree_with_scikit_learn(energy):
    samples = training()
    models = models_of(samples, energy)
    for index in range(3):
        pca = PCA(energy, svd_solver="full").fit(
            samples.features[samples.labels == index].astype(float)
        )
        vectors = models.vectors[models.owner == index]
        np.testing.assert_allclose(models.means[index], pca.mean_)
        np.testing.assert_allclose(np.abs(np.vecdot(vectors, pca.components_)), 1)


def test_a_weight_of_two_counts_as_two_rows():
    spectra = training().features[:8].astype(float)
    weighted = descent.components(ClassSpectra(spectra, np.r_[2.0, np.ones(7)], np.zeros(8)))
    repeated = descent.components(
        ClassSpectra(np.r_[spectra[:1], spectra], np.ones(9), np.zeros(9))
    )
    np.testing.assert_allclose(weighted.mean, repeated.mean)
    np.testing.assert_allclose(weighted.cumulative_variance, repeated.cumulative_variance[:-1])


def test_gradient_matches_finite_differences():
    models, spectrum = models_of(training()), mixtures(1)[0].astype(float)
    rng = np.random.default_rng(0)
    point = np.r_[rng.dirichlet(np.ones(3)), rng.normal(0, 0.2, len(models.owner))]

    def energy(at):
        return energy_of(models, spectrum[0], at[:3], at[3:])

    numeric = [(energy(point + h) - energy(point - h)) / 2e-6 for h in 1e-6 * np.eye(len(point))]
    ours = descent.Energy(models, spectrum).gradient(point[:3, None], point[3:, None])
    np.testing.assert_allclose(np.concatenate(ours)[:, 0], numeric, atol=1e-8)


def test_start_is_equations_9_and_10():
    models, spectrum = models_of(training()), mixtures(1)[0].astype(float)
    (weights,), (alphas,) = descent.descend(models, spectrum, 0, 0.1)
    np.testing.assert_allclose(
        alphas, np.vecdot(spectrum - models.means[models.owner], models.vectors)
    )
    residuals = np.array([energy_of(models, spectrum[0], alone, alphas) for alone in np.eye(3)])
    np.testing.assert_allclose(weights, (1 - residuals / residuals.sum()) / 2)


def test_descent_lowers_the_energy_and_stays_on_the_simplex():
    models, spectra = models_of(training()), mixtures(20)[0].astype(float)
    energies = []
    for steps in (0, 10, 300):
        weights, alphas = descent.descend(models, spectra, steps, 0.1)
        assert weights.min() >= 0
        np.testing.assert_allclose(weights.sum(axis=1), 1)
        energies.append(
            [energy_of(models, *one) for one in zip(spectra, weights, alphas, strict=True)]
        )
    assert (np.diff(energies, axis=0) < 0).all()
    fit = descent.contributions(models, weights[0], alphas[0]).sum(axis=0)
    assert np.sum((spectra[0] - fit) ** 2) == pytest.approx(energies[-1][0])


def test_stacked_models_give_what_each_gives_alone():
    models = [models_of(training(seed=seed), energy) for seed, energy in enumerate((0, 0.6, 0.95))]
    spectra = mixtures(12)[0].astype(float).reshape(3, 4, -1)
    together, _ = descent.descend(descent.stacked(models), spectra, 50, 0.1)
    alone = [descent.descend(*pair, 50, 0.1)[0] for pair in zip(models, spectra, strict=True)]
    np.testing.assert_allclose(together, alone, atol=1e-10)
