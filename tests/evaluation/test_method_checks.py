"""`check_method` passes every built-in, and catches a method broken in each way."""

import contextlib
import time

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs.methods import methods


@pytest.mark.parametrize("name", sorted(methods().offers))
def test_built_in_methods_meet_the_contract(name):
    mrs.check_method(methods().load(name))


class Sound(mrs.Method):
    name = "sound"
    takes = "spectra"

    def fit(self, samples):
        classes = range(len(samples.classes))
        self.means_ = np.array([samples.features[samples.labels == k].mean(0) for k in classes])

    def predict(self, features):
        likeness = np.exp(5 * features @ self.means_.T)
        return likeness / likeness.sum(axis=1, keepdims=True)


class Writes(Sound):
    def predict(self, features):
        features -= 0.01
        return super().predict(features)


class OneColumn(Sound):
    def predict(self, features):
        return super().predict(features)[:, -1]


class Scores(Sound):
    def predict(self, features):
        return features @ self.means_.T


class Unseeded(Sound):
    def fit(self, samples):
        super().fit(samples)
        self.means_ += np.random.default_rng().normal(0, 0.01, self.means_.shape)


class FittedFeatures(Sound):
    def features(self, voxels):
        return voxels.values - (self.means_.mean(0) if hasattr(self, "means_") else 0)


class Squeezes(Sound):
    def predict(self, features):
        return super().predict(features).squeeze()


class CentresItsRows(Sound):
    def predict(self, features):
        return super().predict(features - features.mean(axis=0))


class AlwaysThree(Sound):
    def fit(self, samples):
        super().fit(samples)
        self.means_ = np.resize(self.means_, (3, self.means_.shape[1]))


class ForgetsTheUnderscore(Sound):
    gain = 1

    def fit(self, samples):
        super().fit(samples)
        self.gain = 2

    def predict(self, features):
        return super().predict(self.gain * features)


class SwallowsCancel(Sound):
    def fit(self, samples):
        with contextlib.suppress(Exception):
            mrs.checkpoint("Fitting")
        super().fit(samples)


class CannotExplain(Sound):
    def explain(self, values, features, classes):
        return mrs.Plot("Why", [mrs.Series(classes, values)])


class TakesNothing(Sound):
    takes = "images"


@pytest.fixture(scope="module")
def cases():
    return [phantoms.brain(), *phantoms.single_voxels(counts=(4, 4, 4))]


def test_a_sound_method_passes(cases):
    mrs.check_method(Sound, cases)


@pytest.mark.parametrize(
    ("broken", "check"),
    [
        (Writes, "unchanged input"),
        (OneColumn, "shapes"),
        (Scores, "probabilities"),
        (Unseeded, "fixed seed"),
        (FittedFeatures, "unfitted features"),
        (Squeezes, "single voxel"),
        (CentresItsRows, "rows on their own"),
        (AlwaysThree, "absent class"),
        (ForgetsTheUnderscore, "save and load"),
        (CannotExplain, "plots"),
        (SwallowsCancel, "cancel"),
        (TakesNothing, "declaration"),
    ],
)
def test_each_check_catches_its_fault(cases, broken, check):
    with pytest.raises(AssertionError, match=f"(?m)^{check}: "):
        mrs.check_method(broken, cases)


def test_a_long_step_without_checkpoints_is_caught(cases, monkeypatch):
    clock = [0]

    class Silent(Sound):
        def fit(self, samples):
            clock[0] += 60
            super().fit(samples)

    monkeypatch.setattr(time, "thread_time", lambda: clock[0])
    with pytest.raises(AssertionError, match="cancel: "):
        mrs.check_method(Silent, cases)
