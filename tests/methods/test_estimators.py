import io
import zipfile

import numpy as np
import pytest
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs.io.model_file import read_state, write_state
from napari_mrs.pipeline.models import recipe_of


@pytest.fixture(scope="module")
def cases():
    return phantoms.single_voxels(counts=(8, 8, 8))


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(10),
        LinearSVC(),
        make_pipeline(PCA(4), KNeighborsClassifier(3)),
        make_pipeline(PCA(4), HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=3)),
        CalibratedClassifierCV(LinearSVC(), cv=2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_any_classifier_meets_the_contract(cases, estimator):
    mrs.check_method(mrs.from_sklearn("wrapped", estimator, "spectra"), cases)


@pytest.fixture
def logistic(registry):
    pipeline = make_pipeline(PCA(4), LogisticRegression())
    cls = mrs.from_sklearn("logistic", pipeline, "spectra", logisticregression__C=100.0)
    return mrs.register_method(cls)


def test_answers_equal_the_estimators_own(cases, logistic):
    model = mrs.train("logistic", cases, logisticregression__C="30")
    rows = mrs.samples("logistic", cases)
    direct = make_pipeline(PCA(4, random_state=0), LogisticRegression(C=30))
    expected = direct.fit(rows.features, rows.labels).predict_proba(rows.features[:1])
    assert np.allclose(mrs.apply(model, cases[0]).probabilities.ravel(), expected, atol=1e-4)


def test_the_model_file_holds_no_pickle(cases, logistic, tmp_path):
    path = mrs.save(mrs.train("logistic", cases), tmp_path / "m.mrsmodel")
    inner = io.BytesIO(read_state(path)["fitted"]["stored_"].tobytes())
    for archive in map(zipfile.ZipFile, (path, inner)):
        assert all(name.endswith((".json", ".npy")) for name in archive.namelist())
    assert mrs.apply(mrs.load_model(path), cases[0]).verdict == cases[0].label


def test_a_model_file_cannot_bring_a_function(cases, logistic, tmp_path):
    path = mrs.save(mrs.train("logistic", cases), tmp_path / "m.mrsmodel")
    state = read_state(path)
    foreign = skops.io.dumps(make_pipeline(FunctionTransformer(print), LogisticRegression()))
    state["fitted"]["stored_"] = np.frombuffer(foreign, np.uint8)
    write_state(state, path)
    with pytest.raises(mrs.InputError, match=r"builtins\.print, which is no part of logistic"):
        mrs.load_model(path)


def test_a_registered_method_runs_on_workers(cases, logistic):
    one, two = (mrs.evaluate("logistic", cases, folds=2, jobs=jobs) for jobs in (1, 2))
    assert one.cases == two.cases


def with_own_features(estimator):
    class Choline(mrs.from_sklearn("choline", estimator, "spectra", C=100.0)):
        """Classifies by the heights of choline, NAA and lipid."""

        def features(self, voxels):
            return voxels.values[:, np.searchsorted(voxels.ppm, [3.21, 2.01, 1.3])]

    return Choline


def test_a_subclass_classifies_its_own_features_and_is_stored(cases, registry, tmp_path):
    cls = mrs.register_method(with_own_features(LogisticRegression()))
    mrs.check_method(cls, cases)
    model = mrs.load_model(mrs.save(mrs.train("choline", cases, C=30), tmp_path / "m.mrsmodel"))
    rows = mrs.samples("choline", cases)
    assert rows.features.shape == (len(cases), 3)
    expected = LogisticRegression(C=30).fit(rows.features, rows.labels).predict_proba(rows.features)
    assert np.allclose(mrs.apply(model, cases[0]).probabilities.ravel(), expected[0], atol=1e-3)


def test_results_are_not_resumed_once_a_subclass_has_another_estimator():
    one, same, other = (with_own_features(LogisticRegression(tol=tol))() for tol in (1, 1, 2))
    assert recipe_of(one) == recipe_of(same) != recipe_of(other)


def test_an_estimator_kept_as_an_attribute_points_to_from_sklearn(cases, tmp_path):
    class Own(mrs.Method):
        name, takes = "own", "spectra"

        def fit(self, samples):
            self.classifier_ = LogisticRegression().fit(samples.features, samples.labels)

        def predict(self, features):
            return self.classifier_.predict_proba(features)

    with pytest.raises(mrs.InputError, match=r"classifier_ holds a Logistic.*mrs\.from_sklearn"):
        mrs.save(mrs.train(Own, cases), tmp_path / "m.mrsmodel")


def test_a_model_is_refused_once_its_features_were_edited(cases, registry, tmp_path):
    original = mrs.register_method(with_own_features(LogisticRegression()))
    path = mrs.save(mrs.train(original, cases), tmp_path / "m.mrsmodel")

    @mrs.register_method
    class Edited(original.__base__):
        def features(self, voxels):
            return voxels.values[:, np.searchsorted(voxels.ppm, [3.03, 2.01, 1.3])]

    with pytest.raises(mrs.InputError, match="choline's features has changed"):
        mrs.load_model(path)
    mrs.register_method(original)
    assert mrs.apply(mrs.load_model(path), cases[0]).verdict == cases[0].label
