"""The method contract as tests that anyone can run."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from napari_mrs.data import Array, Case, Model, Prediction
from napari_mrs.errors import Cancelled
from napari_mrs.io import read_state, write_state
from napari_mrs.methods import Method, methods, predict_rows
from napari_mrs.pipeline import (
    Cases,
    Draw,
    Extracted,
    as_sources,
    classify,
    explain,
    extract,
    fit,
    load_case,
    model_state,
    pooled,
    restored_model,
    sample_rows,
    used_channels,
)
from napari_mrs.progress import watching

_SILENT_SECONDS = 2.0


@dataclass
class _Trial:
    """A method on some cases. The first case is the one that gets mapped."""

    method: Method
    cases: Sequence[Case]

    def extract(self, case: Case) -> Extracted:
        return extract(case, self.method, used_channels(self.method, self.cases))

    @cached_property
    def extracted(self) -> list[Extracted]:
        return [self.extract(case) for case in self.cases]

    @cached_property
    def draws(self) -> list[Draw]:
        # Drawn as from a large cohort, to keep the checks quick.
        pairs = zip(self.cases, self.extracted, strict=True)
        return [sample_rows(case, extracted, self.method, 200) for case, extracted in pairs]

    @cached_property
    def model(self) -> Model:
        return fit(self.method, self.draws)

    @cached_property
    def rows(self) -> Array:
        rows = np.concatenate([d.features for d in self.draws])
        return rows[:: 1 + len(rows) // 100]

    def answers(self, model: Model) -> Array:
        mapped = classify(model, self.extracted[0]).probabilities
        return np.append(mapped, predict_rows(model.method, self.rows).probabilities)

    def agrees(self, other: Model) -> bool:
        return _close(self.answers(self.model), self.answers(other))


def _close(first: Array, second: Array) -> bool:
    return first.shape == second.shape and np.allclose(first, second, atol=1e-4, equal_nan=True)


def _unchanged_input(trial: _Trial) -> bool:
    """A step wrote into an array that it was given. Work on a copy, and avoid -=, /= and out=."""
    try:
        classify(trial.model, trial.extracted[0])
    except Exception as error:
        return "read-only" not in str(error)  # Any other fault is for the next checks to name.
    return True


def _shapes(trial: _Trial) -> bool:
    """`features` must give (rows, features) and `predict` (rows, classes), a column a class."""
    answer = trial.model.method.predict(trial.rows)
    probabilities = answer.probabilities if isinstance(answer, Prediction) else answer
    return np.shape(probabilities) == (len(trial.rows), len(trial.model.columns))


def _probabilities(trial: _Trial) -> bool:
    """Probabilities must be finite, from 0 to 1, and sum to 1 a row. Divide by the row's sum."""
    predict_rows(trial.model.method, trial.rows)
    return bool(classify(trial.model, trial.extracted[0]).labels.any())


def _fixed_seed(trial: _Trial) -> bool:
    """Two runs differ. Draw random numbers only from ``np.random.default_rng(samples.seed)``."""
    again = trial.extract(trial.cases[0]).features
    return _close(again, trial.extracted[0].features) and trial.agrees(
        fit(trial.method, trial.draws)
    )


def _unfitted_features(trial: _Trial) -> bool:
    """`features` changes with the fit, but it is cached across folds. Move that into `predict`."""
    voxels = trial.extracted[0].prepared.voxels
    return _close(np.asarray(trial.model.method.features(voxels)), trial.extracted[0].features)


def _single_voxel(trial: _Trial) -> bool:
    """One voxel must work like many. Keep the row axis: use no `squeeze`, and no spread of rows."""
    prepared = trial.extracted[0].prepared
    one = np.ones((1, 1, 1), dtype=bool)
    voxels = replace(prepared.voxels, values=prepared.voxels.values[:1], mask=one, zones=None)
    voxels = replace(voxels, metabolites={key: v[:1] for key, v in voxels.metabolites.items()})
    grid = prepared.working.cropped((slice(1),) * 3)
    lone = replace(prepared, voxels=voxels, working=grid, grid=grid, maps={}, rows=slice(None))
    lone = replace(lone, left_out=np.zeros(one.shape, dtype=np.uint8))
    features = np.asarray(trial.method.features(voxels))
    return classify(trial.model, Extracted(lone, features)).labels.shape == one.shape


def _rows_on_their_own(trial: _Trial) -> bool:
    """A row's answer depends on the other rows. Scale in `features` or `fit`, not in `predict`."""
    together = predict_rows(trial.model.method, trial.rows).probabilities
    halves = [predict_rows(trial.model.method, part) for part in np.array_split(trial.rows, 2)]
    return _close(together, np.concatenate([half.probabilities for half in halves]))


def _absent_class(trial: _Trial) -> bool:
    """A fold or a painter may lack a class. Count the classes as ``len(samples.classes)``."""
    classes = trial.model.classes
    if trial.method.labels != "required" or len(classes) < 3:
        return True
    kept = [[name != classes[1] for name in (*d.classes, "")] for d in trial.draws]
    draws = [d.only(np.array(keep)[d.labels]) for d, keep in zip(trial.draws, kept, strict=True)]
    return len(classify(fit(trial.method, draws), trial.extracted[0]).classes) == len(classes) - 1


def _save_and_load(trial: _Trial) -> bool:
    """The stored model differs. Keep all that is learnt as plain values, in names ending in _."""
    with TemporaryDirectory() as folder:
        write_state(model_state(trial.model), path := Path(folder, "model"))
        return trial.agrees(restored_model(type(trial.method), read_state(path)))


def _plots(trial: _Trial) -> bool:
    """`explain` must give a `Plot` or None, and `plots` a list of them, with x and y that agree."""
    model, extracted = trial.model, trial.extracted[0]
    why = explain(model, extracted, np.argwhere(extracted.prepared.left_out == 0)[0])
    plots = [*model.method.plots(model.column_names), *filter(None, [why])]
    return all(
        len(series.x) == len(series.y[0] if series.kind == "band" else series.y)
        for plot in plots
        for series in plot.series
    )


def _cancel(trial: _Trial) -> bool:
    """Cancel has no effect. Call `checkpoint` in long loops, and never catch `Cancelled`."""
    cancels = 0

    def cancel(*_: object) -> None:
        nonlocal cancels
        cancels += 1
        raise Cancelled

    method, voxels = trial.method.with_settings(), trial.extracted[0].prepared.voxels
    labelled = trial.model.classes if method.labels == "required" else ()
    samples = pooled([d for d in trial.draws if len(d.labels)], labelled, method, 0)
    steps = (
        lambda: method.features(voxels),
        lambda: method.fit(samples),
        lambda: trial.model.method.predict(trial.rows),
    )
    for step in steps:
        cancels, start = 0, time.thread_time()
        with watching(cancel), suppress(Cancelled):
            step()
            if cancels or time.thread_time() - start > _SILENT_SECONDS:
                return False
    return True


# The first three must hold for the others to mean anything.
_BASICS = (_unchanged_input, _shapes, _probabilities)
_REST = (
    *(_fixed_seed, _unfitted_features, _single_voxel, _rows_on_their_own),
    *(_absent_class, _save_and_load, _plots, _cancel),
)


def check_method(method: type[Method] | Method, cases: Cases | None = None) -> None:
    """Test that a method does all that napari-mrs expects of one.

    Raises ``AssertionError`` with a line for each check that fails, saying how to mend it.

    Parameters
    ----------
    method
        Its class, or an instance.
    cases
        A cohort to test it on. By default, phantoms.
    """
    cls = method if isinstance(method, type) else type(method)
    if fault := methods().fault(getattr(cls, "name", "my-method"), cls):
        raise AssertionError(f"declaration: {cls.__name__} {fault}")
    method = method() if isinstance(method, type) else method
    loaded = [load_case(source) for source in as_sources(cases)] if cases else _phantoms(method)
    trial = _Trial(method.with_settings(), loaded)
    failures = [failure for check in _BASICS if (failure := _run(check, trial))][:1]
    failures = failures or [failure for check in _REST if (failure := _run(check, trial))]
    if failures:
        raise AssertionError("\n".join([f"{method.name} breaks the method contract:", *failures]))


def _run(check: Callable[[_Trial], bool], trial: _Trial) -> str:
    line = f"{check.__name__.strip('_').replace('_', ' ')}: {check.__doc__}"
    try:
        return "" if check(trial) else line
    except Exception as error:
        return f"{line} It raised: {error}"


def _phantoms(method: Method) -> list[Case]:
    from napari_mrs import phantoms  # slow to import, and `evaluate` does not need it

    if method.takes == "volumes":
        return phantoms.prostate_cohort(count=2)
    if method.preparation.preset == "ex-vivo":
        return phantoms.biopsies()
    return [phantoms.brain(), *phantoms.single_voxels(counts=(10, 10, 10))]
