"""From a case to the layers of its map. This runs in the background, and touches no session."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from napari_mrs.annotation import FeatureCache, fit_to_paint, preview, slab_at, thresholded
from napari_mrs.data import Array, Case, Model, Result, Volume
from napari_mrs.pipeline import (
    Extracted,
    classify,
    compare_signatures,
    for_field,
    used_channels,
    with_tables,
)
from napari_mrs.progress import checkpoint

from .case import Item, result_items, uncertainty_item
from .method_choice import MethodChoice

USUAL_THRESHOLD = 0.5
_PREVIEW_FROM_ROWS = 300_000

# What a run yields: None once it has the features, then any new model, then items to show.
MapStep = None | Model | list[Item]


@dataclass(frozen=True)
class ResultOptions:
    """How the user wants a result shown, fixed for one run."""

    threshold: float
    uncertainty: bool
    colour_blind: bool
    plane: tuple[Array, Array] | None  # of which a large case's heatmap comes first

    def items(self, result: Result, made_by: tuple[Model, Extracted] | None) -> list[Item]:
        if self.threshold != result.provenance.get("threshold", USUAL_THRESHOLD):
            result = thresholded(result, self.threshold)
        checkpoint("Measuring")
        if made_by:
            result = with_tables(result, made_by[1].prepared)
        checkpoint("Drawing")
        items = result_items(result, self.colour_blind)
        items += [uncertainty_item(result)] if self.uncertainty else []
        return [replace(item, made_by=made_by) for item in items]

    def code(self, allow_mismatch: bool = False) -> list[str]:
        """The Python that maps `case` with `model`, and shows it like this."""
        lines = [f"result = mrs.apply(model, case{', allow_mismatch=True' * allow_mismatch})"]
        if self.threshold != USUAL_THRESHOLD:
            lines.append(f"result = mrs.thresholded(result, {self.threshold:g})")
        return [*lines, "mrs.show(viewer, result)"]


def fit_and_map(
    features: FeatureCache, choice: MethodChoice, case: Case, options: ResultOptions
) -> Iterator[MapStep]:
    method = for_field(choice.method(), [case])
    extracted = features.extracted(case, method)
    yield None
    yield (model := fit_to_paint(case, extracted, method))
    yield from _preview(model, extracted, options)
    # The model is of this very scan, so there is nothing that could not be checked against it.
    yield options.items(replace(classify(model, extracted), unchecked=()), (model, extracted))


def map_with(
    features: FeatureCache, model: Model, case: Case, options: ResultOptions, allow_mismatch: bool
) -> Iterator[MapStep]:
    names = used_channels(model.method, [case], model.channels)
    case = replace(case, channels={name: case.channels[name] for name in names})
    extracted = features.extracted(case, model.method)
    if not compare_signatures(model.trained_on, extracted.prepared.signature, "the model")[0]:
        yield from _preview(model, extracted, options)
    yield options.items(classify(model, extracted, allow_mismatch), (model, extracted))


def _preview(model: Model, extracted: Extracted, options: ResultOptions) -> Iterator[MapStep]:
    """For a large case, the heatmap of the slice in view."""
    grid = extracted.prepared.grid
    if len(extracted.features) > _PREVIEW_FROM_ROWS and grid.affine is not None and options.plane:
        part = preview(model, extracted, slab_at(grid, *options.plane))
        labels = Volume(part.labels, part.affine, classes=part.classes)
        yield [replace(result_items(part, options.colour_blind)[0], value=labels)]
