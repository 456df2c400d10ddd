"""Any scikit-learn classifier or pipeline as a method."""

import sys
from collections.abc import Mapping
from dataclasses import field, make_dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np

from napari_mrs.data import Array, Samples
from napari_mrs.errors import InputError

from .contract import Method


class WrappedEstimator(Method):
    """A clone of `template`, fitted to the rows and stored by skops, which needs no pickle."""

    template: ClassVar[Any]

    def fit(self, samples: Samples) -> Self:
        self.estimator = self._fitted(
            samples.features, samples.labels, samples.weights, samples.seed
        )
        self.shape_ = (samples.features.shape[1], len(samples.classes))
        return self

    def predict(self, features: Array) -> Array:
        from scipy.special import softmax

        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(features)
        if not hasattr(self.estimator, "decision_function"):
            return np.eye(self.shape_[1])[self.estimator.predict(features)]
        scores = self.estimator.decision_function(features)
        return softmax(scores if scores.ndim == 2 else np.outer(scores, [0, 1]), axis=1)

    def state(self) -> dict[str, Any]:
        import skops.io

        if "stored_" not in vars(self):  # Dumped once, as no two dumps have the same bytes.
            self.stored_ = np.frombuffer(skops.io.dumps(self.estimator), dtype=np.uint8)
        return super().state()

    def restore(self, state: Mapping[str, Any], version: int) -> None:
        import skops.io

        super().restore(state, version)
        stored, own = self.stored_.tobytes(), []
        if needed := skops.io.get_untrusted_types(data=stored):
            # Beyond skops's own list, only what this very estimator is made of is trusted.
            features, classes = self.shape_
            labels = np.arange(50 * classes) % classes
            rows = np.random.default_rng(0).random((len(labels), features), dtype=np.float32)
            example = self._fitted(rows + labels[:, None], labels, np.ones(len(labels)), 0)
            own = skops.io.get_untrusted_types(data=skops.io.dumps(example))
        if foreign := sorted(set(needed) - set(own)):
            raise InputError(f"holds {', '.join(foreign)}, which is no part of {self.name}")
        self.estimator = skops.io.loads(stored, trusted=own)
        if type(self.estimator) is not type(self.template):
            raise InputError(f"holds a {type(self.estimator).__name__}, which is not {self.name}")

    def _fitted(self, features: Array, labels: Array, weights: Array, seed: int) -> Any:
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        estimator = clone(self.template).set_params(**self.get_params())
        unseeded = [
            n for n, v in estimator.get_params().items() if n.endswith("random_state") and v is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, seed))
        last, prefix = estimator, ""
        while hasattr(last, "steps"):
            name, last = last.steps[-1]
            prefix += f"{name}__"
        weighing = (
            {f"{prefix}sample_weight": weights} if has_fit_parameter(last, "sample_weight") else {}
        )
        return estimator.fit(features.copy(), labels, **weighing)


def from_sklearn(
    name: str, estimator: Any, takes: Literal["spectra", "volumes"], **defaults: Any
) -> type[Method]:
    """Make a method's class from a scikit-learn classifier or pipeline.

    To classify features of your own, subclass it and write `Method.features`.

    Parameters
    ----------
    name
        The name that users type.
    estimator
        The unfitted classifier or pipeline.
    takes
        What it classifies.
    **defaults
        Parameters of the estimator that users may set, as ``set_params`` names them. Each value is
        the default and gives the type.
    """
    if not all(hasattr(estimator, step) for step in ("fit", "predict", "get_params")):
        raise InputError(f"{name} needs a scikit-learn classifier; got {estimator!r}")
    if unknown := defaults.keys() - estimator.get_params().keys():
        raise InputError(
            f"{type(estimator).__name__} has no parameter {', '.join(sorted(unknown))}"
        )
    cls = make_dataclass(
        type(estimator).__name__,
        [(key, type(value), field(default=value)) for key, value in defaults.items()],
        bases=(WrappedEstimator,),
        namespace={"name": name, "takes": takes, "template": estimator},
    )
    cls.__doc__ = f"scikit-learn's {' '.join(repr(estimator).split())}."
    cls.__module__ = sys._getframe(1).f_globals.get("__name__", "__main__")
    return cls
