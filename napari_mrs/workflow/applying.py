"""Classifying one case."""

from typing import Any

from napari_mrs.data import Case, Model, Result, Volume
from napari_mrs.errors import InputError, about
from napari_mrs.methods import Method

from .cases.channels import channel_name, scan_columns, training_columns, used_channels
from .cases.loading import load_case
from .cases.sources import Names, Scan, as_source
from .steps.classifying import classify
from .steps.fitting import fit
from .steps.preparing import extract
from .steps.sampling import draw
from .steps.tables import with_tables
from .training import get_method


def apply(
    model: Model | str | Method | type[Method],
    scan: Scan,
    *,
    allow_mismatch: bool = False,
    published: bool = False,
    channels: Names = None,
    order: Names = None,
    seed: int = 0,
    **settings: Any,
) -> Result:
    """Map one scan or case with a model, or with a method, which is first fitted to that case.

    A model refuses a scan unlike its training data unless `allow_mismatch` is set. The other
    keywords are those of `train`, and go only with a method.
    """
    source = as_source(scan)
    if isinstance(model, Model):
        check_no_settings(published, channels, order, settings)
        method, channels = model.method, model.channels
        if isinstance(scan, Volume):
            source = Case(scan.name, channels={channel_name(scan, model): scan})
    else:
        method = get_method(model, published, **settings)
    names = used_channels(method, [source], channels)
    with about(source.name):
        columns = scan_columns if isinstance(model, Model) else training_columns
        case = load_case(source, columns(method, names))
        extracted = extract(case, method, names)
        if not isinstance(model, Model):
            model = fit(method, [draw(case, extracted, method, seed=seed)], order, seed)
        return with_tables(classify(model, extracted, allow_mismatch), extracted.prepared)


def check_no_settings(*settings: Any) -> None:
    if any(settings):
        raise InputError(
            "a trained model's parameters, channels and order are set when it is trained"
        )
