"""Models for the classifier: trained on a table or on the painted cases, or loaded from a file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from napari_mrs.annotation import unnamed_classes, with_b_values
from napari_mrs.data import Cohort, Model, is_normal, is_truth
from napari_mrs.errors import InputError
from napari_mrs.io import read_cohort
from napari_mrs.pipeline import load_model, train

from .method_choice import by_suitability
from .scripts import annotations_code, call_code
from .workers import Worker

if TYPE_CHECKING:
    from .classifier import Classifier


class Trainer:
    """It has a worker of its own, so that painting and changing case do not stop it."""

    def __init__(self, classifier: "Classifier") -> None:
        self._classifier, self.session = classifier, classifier.session
        self.worker = Worker(self.session.workers)
        self.code: dict[str, str] = {}  # the Python that gives a model, by its name

    def load_model(self, path: Path) -> None:
        code = f"model = mrs.load_model({str(path)!r})"
        self.worker.run(
            partial(load_model, path), partial(self._classifier.use_model, path.name, code=code)
        )

    def train_on_table(self, table: Path, classes: Mapping[int, str] | None = None) -> None:
        """`classes` names the values of its truth. By default each stays a class of its own."""

        def train(names: Mapping[int, str]) -> None:
            code = call_code("mrs.read_cohort", repr(str(table)), classes=dict(names))
            self._train(partial(read_cohort, table, names), table.name, code, is_painted=False)

        if classes is None:
            self.propose_classes(table, train)
        else:
            train(classes)

    def propose_classes(self, table: Path, then: Callable[[dict[int, str]], object]) -> None:
        """Name the values of a table's truth, after the user's classes if those are as many."""
        named = [name for name in self.session.classes if not is_normal(name)]

        def work() -> dict[int, str]:
            values = unnamed_classes(read_cohort(table))
            names = named if len(named) == len(values) else [f"label {value}" for value in values]
            return dict(zip(values, names, strict=True))

        self.worker.run(work, then)

    def train_on_strokes(self) -> None:
        """Train on all the cases of the open cohort that have been painted."""
        if (annotations := self.session.annotations) is None:
            raise InputError("open a cohort in the Cohort dock, and paint on its cases first")
        code = f"{annotations_code(annotations)}.painted()"
        self._train(annotations.painted, "the painted cases", code, is_painted=True)

    def model_code(self) -> str:
        """The Python that gives the chosen model."""
        name = self.session.model_name
        return self.code.get(name, f"model = mrs.viewer.models_of(viewer)[{name!r}]")

    def _train(self, read: Callable[[], Cohort], name: str, code: str, is_painted: bool) -> None:
        given, classes = self._classifier.choice_for_cohort(), self.session.classes
        learner, b_values = self._learner(), self._classifier.inputs.b_values
        series = {
            name: [b for b, own in b_values.items() if own == name] for name in b_values.values()
        }

        def work() -> tuple[str, Model, str]:
            cohort = with_b_values(read(), series) if series else read()
            has_truth = any(is_truth(column) for entry in cohort for column in entry.files)
            learns = learner and (has_truth or any(entry.label for entry in cohort))
            choice = replace(given, name=learner, settings={}) if learner and learns else given
            order = classes if is_painted else stated_order(classes, cohort)
            model = train(choice.method(), cohort, channels=choice.channels, order=order)
            cases = f"mrs.with_b_values({code}, {series})" if series else code
            line = f"model = {choice.code('train', cases, order=order)}"
            return f"{choice.name} from {name}", model, line

        self.worker.run(work, lambda found: self._classifier.use_model(*found))

    def _learner(self) -> str | None:
        """A method that learns a table's classes, if ours ignores them and was only suggested."""
        classifier, ours = self._classifier, self._classifier.method
        if ours is None or ours.labels != "unused" or classifier.is_users_choice:
            return None
        suited = by_suitability(classifier.methods.values(), self.session.case, painting=True)
        alike = (x for x in (*suited, *classifier.methods.values()) if x.takes == ours.takes)
        return next((method.name for method in alike if method.labels == "required"), None)


def stated_order(classes: Sequence[str], cohort: Cohort) -> tuple[str, ...]:
    """The classes that the user named, if they are an order for all of a table's labels."""
    labels = {entry.label for entry in cohort if entry.label}
    labels |= {
        name
        for entry in cohort
        for name in ("normal", *entry.outline_classes.values())
        if entry.outline_classes
    }
    return tuple(classes) if labels and labels <= set(classes) else ()
