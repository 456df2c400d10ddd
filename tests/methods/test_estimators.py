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
