"""The class that every method extends."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

from napari_mrs.data import Array, Channel, Plot, Prediction, Preparation, Samples, Voxels

from .parameters import configured, parameter_values

CONTRACT_VERSION = 1


class Method(ABC):
    """A way to turn voxels into classes. It sees arrays, and never a file, affine or widget.

    The typed constructor is the only list of parameters: write a dataclass, and describe its
    fields in the docstring under ``Parameters``. ``Annotated[float, {"min": 0, "max": 1}]``
    sets limits; any ``| None`` goes inside it. What `fit` learns goes in attributes that end in
    ``_``, as numbers, text, arrays, or lists and dicts of those: a model file stores them.
    """

    name: ClassVar[str]  #: the name that users type
    takes: ClassVar[Literal["spectra", "volumes"]]
    #: With "required", `fit` learns from labels. With "naming" it finds clusters, which are named
    #: from any labels there are. With "unused" the method knows its `classes` by itself.
    labels: ClassVar[Literal["required", "naming", "unused"]] = "required"
    #: With ``labels = "unused"``, their names from least to most severe.
    classes: ClassVar[tuple[str, ...]] = ()
    #: Whether `fit` bears on a case's map. If not, no result speaks of training data.
    learns: ClassVar[bool] = True
    uses_unlabelled: ClassVar[bool] = False  #: whether "required" `fit` also gets rows labelled -1
    #: A case with more usable voxels is classified on a coarser grid, unless a spacing is set.
    most_voxels: ClassVar[int | None] = None
    #: Whether the scans' field chooses the preset of `preparation`, unless the user has set one.
    follows_field: ClassVar[bool] = False
    #: What the map that bears the method's name shows, in a sentence for a grid's report.
    index_meaning: ClassVar[str] = ""
    state_version: ClassVar[int] = 1  #: raise it when the fitted attributes change their meaning
    contract_version: ClassVar[int] = CONTRACT_VERSION

    preparation: Preparation = Preparation()  #: how scans are prepared for it

    @classmethod
    def published(cls) -> Self:
        """The method with its paper's settings."""
        return cls()

    @property
    def pools_grades(self) -> bool:
        """Whether a spectrum is normal only if that is likelier than all tumour grades together."""
        return True

    def optional_channels(self, channels: Sequence[Channel]) -> Sequence[str]:
        """The names of channels that `features` can do without, and gets as NaN where they end.

        A voxel that any other channel does not cover is left out.
        """
        return ()

    def features(self, voxels: Voxels) -> Array:
        """Turn one whole case into (rows, features). Nothing fitted may be used: it is cached."""
        return voxels.values

    def rare_rows(self, features: Array) -> Array | None:
        """Flag the rows of a case that matter more than their number, for `fit` to get enough."""
        return None

    @abstractmethod
    def fit(self, samples: Samples) -> Self | None:
        """Learn from rows of features."""

    @abstractmethod
    def predict(self, features: Array) -> Prediction | Array:
        """Classify each row on its own. A bare array is taken as the probabilities."""

    def refine(self, prediction: Prediction, voxels: Voxels) -> Prediction:
        """Clean up one case's prediction in space. Here `voxels.values` holds the features."""
        return prediction

    def explain(self, values: Array, features: Array, classes: Sequence[str]) -> Plot | None:
        """Show why one voxel got its class, from its prepared values and its row of features.

        Here and in `plots`, `classes` names the columns of the probabilities.
        """
        return None

    def plots(self, classes: Sequence[str]) -> Sequence[Plot]:
        """Pictures of what was learnt."""
        return ()

    def state(self) -> dict[str, Any]:
        """What a model file stores of the fit."""
        return {name: value for name, value in vars(self).items() if _is_fitted_name(name)}

    def restore(self, state: Mapping[str, Any], version: int) -> None:
        """Take back what `state` gave. Override it to migrate from an older `state_version`."""
        if version != self.state_version:
            raise ValueError(f"cannot read state version {version}; train the model again")
        vars(self).update({name: value for name, value in state.items() if _is_fitted_name(name)})

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as scikit-learn's `clone` asks for them."""
        return parameter_values(self)

    def with_settings(self, /, **settings: Any) -> Self:
        """An unfitted copy with some parameters, or fields of `preparation`, checked and set."""
        return configured(self, settings)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({arguments})"


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
