"""The work behind the dock, which runs in the background and yields what can be shown so far."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from napari_mrs.annotation import (
    FeatureCache,
    fit_to_paint,
    preview,
    slab_at,
    thresholded,
    uncertainty,
)
from napari_mrs.data import Array, Case, Model, Result, Volume
from napari_mrs.pipeline import Extracted, classify, compare_signatures, used_channels, with_tables
from napari_mrs.progress import checkpoint
from napari_mrs.viewer.layers.content import Content
from napari_mrs.viewer.layers.looks import result_contents, uncertainty_content
from napari_mrs.viewer.state.choice import Choice

USUAL_THRESHOLD = 0.5
_PREVIEW_FROM_ROWS = 300_000

# None once the features are there, then any new model, then the layers.
Step = None | Model | list[Content]


@dataclass(frozen=True)
class View:
    """How the user wants results shown, fixed for one run."""

    threshold: float
    uncertainty: bool
    colour_blind: bool
    plane: tuple[Array, Array]

    def contents(self, result: Result, made_by: tuple[Model, Extracted] | None) -> list[Content]:
        if self.threshold != result.provenance.get("threshold", USUAL_THRESHOLD):
            result = thresholded(result, self.threshold)
        checkpoint("Measuring")
        if made_by:
            result = with_tables(result, made_by[1].prepared)
        checkpoint("Drawing")
        found = result_contents(result, self.colour_blind)
        found += [uncertainty_content(result, uncertainty(result))] if self.uncertainty else []
        return [replace(content, made_by=made_by) for content in found]

    def code(self, allow_mismatch: bool = False) -> list[str]:
        """The Python that maps `case` with `model`, and shows it like this."""
        lines = [f"result = mrs.apply(model, case{', allow_mismatch=True' * allow_mismatch})"]
        if self.threshold != USUAL_THRESHOLD:
            lines.append(f"result = mrs.thresholded(result, {self.threshold:g})")
        return [*lines, "mrs.show(viewer, result)"]


def fitting(cache: FeatureCache, choice: Choice, case: Case, view: View) -> Iterator[Step]:
    method = choice.method()
    extracted = cache.extracted(case, method)
    yield None
    yield (model := fit_to_paint(case, extracted, method))
    yield from _previews(model, extracted, view)
    # A scan cannot differ from itself, whatever its file leaves unstated.
    yield view.contents(replace(classify(model, extracted), unchecked=()), (model, extracted))


def applying(
    cache: FeatureCache, model: Model, case: Case, view: View, allow_mismatch: bool
) -> Iterator[Step]:
    names = used_channels(model.method, [case], model.channels)
    case = replace(case, channels={name: case.channels[name] for name in names})
    extracted = cache.extracted(case, model.method)
    if not compare_signatures(model.trained_on, extracted.prepared.signature, "the model")[0]:
        yield from _previews(model, extracted, view)
    yield view.contents(classify(model, extracted, allow_mismatch), (model, extracted))


def is_preview(content: Content) -> bool:
    return content.role == "heatmap" and isinstance(content.value, Volume)


def _previews(model: Model, extracted: Extracted, view: View) -> Iterator[Step]:
    """For a large case, the heatmap of the slice in view. It does not count as a result."""
    grid = extracted.prepared.grid
    if len(extracted.features) > _PREVIEW_FROM_ROWS and grid.affine is not None:
        part = preview(model, extracted, slab_at(grid, *view.plane))
        heatmap = result_contents(part, view.colour_blind)[0]
        stand_in = Volume(part.labels, part.affine, classes=part.classes)
        yield [replace(heatmap, value=stand_in)]
