"""The paper's searches over wavelets and windows, with the honest score beside the paper's."""

from typing import Annotated, Any, get_args

import numpy as np
from sklearn.metrics import silhouette_samples

import napari_mrs as mrs

from .clustering import WaveletClustering
from .embeddings import Embedded, Embedding
from .tuning import WAVELETS, WINDOWS, Tuned, labelled_spectra

Folds = Annotated[int, {"min": 2, "max": 1000}]
_SCORES = ("balanced_error_rate", "precision", "recall", "f", "coverage")
_TWO_FIGURES = (
    "own_labels is the paper's figure: one clustering of everything, tuned on, and matched to, "
    "the labels that score it. out_of_sample repeats the whole search within each fold"
)


def wavelets(cohort: mrs.Cohort, *, folds: Folds = 5, **options: Any) -> mrs.Findings:
    """Every wavelet and level, against PCA, PCA with ICA, and Laplacian eigenmaps.

    Parameters
    ----------
    folds
        The number of folds, by patient, for the out-of-sample scores.
    """
    rows = labelled_spectra(cohort, **options)
    searches = {
        f"{kind}, tuned": Tuned(kind).fit(rows) for kind in ("whole-spectral", "sub-spectral")
    }
    rivals = {name: Embedded(name, len(rows.classes)).fit(rows) for name in get_args(Embedding)}
    summary, tables = _compared(cohort, rows, searches | rivals, folds, options)

    plots, tables["wavelets"], tables["dunn"] = [], [], []
    for search in searches.values():
        kind = {"analysis": search.analysis}
        groups = {w: [t["accuracy"] for t in search.trials_ if t["wavelet"] == w] for w in WAVELETS}
        p, pairs = mrs.kruskal_dunn(groups)
        summary += f" Kruskal-Wallis across {search.analysis} wavelets: p = {p:.2g}."
        tables["wavelets"] += [
            kind | {"wavelet": name, "mean": np.mean(own), "sd": np.std(own), "best": max(own)}
            for name, own in groups.items()
        ]
        tables["dunn"] += [kind | pair for pair in pairs]
        boxes = mrs.Series(WAVELETS, list(groups.values()), kind="boxes")
        title = f"All {search.analysis} settings tried"
        plots.append(mrs.Plot(title, [boxes], "wavelet", "accuracy on own labels"))
    tables["levels"] = searches["whole-spectral, tuned"].trials_
    plots.append(_lines("Whole-spectral accuracy by level", tables["levels"], "level", "wavelet"))
    return mrs.Findings("Wavelets and their rivals", summary, tables, plots)


def windows(
    cohort: mrs.Cohort, *, wavelet: str = "coif1", folds: Folds = 5, **options: Any
) -> mrs.Findings:
    """The width of each sub-spectral window from 0.02 to 0.30 ppm, one window after another.

    Parameters
    ----------
    wavelet
        Any discrete wavelet of PyWavelets, or sym1.
    folds
        The number of folds, by patient, for the out-of-sample scores.
    """
    rows = labelled_spectra(cohort, **options)
    search = Tuned(wavelets=(wavelet,)).fit(rows)
    summary, tables = _compared(cohort, rows, {"windows, tuned": search}, folds, options)
    paper = WaveletClustering.published()
    published = dict(zip(paper.centres, paper.widths, strict=True))
    tables["windows"] = [
        {"window": name, "ppm": ppm, "chosen_width": width, "published_width": published[ppm]}
        for (name, ppm), width in zip(WINDOWS.items(), search.best_["widths"], strict=True)
    ]
    tables["widths"] = [{k: t[k] for k in ("window", "width", "accuracy")} for t in search.trials_]
    plot = _lines("Each window in turn; widths in ppm", tables["widths"], "width", "window")
    return mrs.Findings("Widths of the sub-spectral windows", summary, tables, [plot])


def _compared(
    cohort: mrs.Cohort,
    rows: mrs.Samples,
    fitted: dict[str, Any],
    folds: int,
    options: dict[str, Any],
) -> tuple[str, dict[str, mrs.Table]]:
    """Methods that were `fitted` to all `rows`, validated beside the default and published ones."""
    count = len(rows.classes)
    variants = {
        "dwt, default": WaveletClustering(clusters=count),
        "dwt, published": WaveletClustering.published().with_settings(clusters=count),
        **fitted,
    }
    evaluation = mrs.evaluate(variants, cohort, folds=folds, **options)
    methods = []
    for name, method in variants.items():
        scores = evaluation[name]
        if isinstance(method, Tuned):
            scores["matched_on_everything"] = method.best_["accuracy"]
            scores |= _silhouette(method.method_.members_, method.method_.nodes_)
        elif isinstance(method, Embedded):
            scores |= _silhouette(method.points_, method.clusters_)
        methods.append(
            {
                "method": name,
                "own_labels": scores["matched_on_everything"],
                "out_of_sample": scores.get("accuracy", scores.get("voxel_accuracy")),
                **{key: scores.get(key) for key in (*_SCORES, "silhouette", "silhouette_sd")},
            }
        )
    by_class = [
        {"method": name, "class": label}
        | {key: evaluation[name].get(f"{key}_{label}") for key in ("precision", "recall", "f")}
        for name in variants
        for label in rows.classes
    ]
    tables = {"methods": methods, "classes": by_class, "confusion": evaluation.confusion}
    return (
        f"{_TWO_FIGURES} ({evaluation.design}), as do the other scores but the silhouette.",
        tables,
    )


def _silhouette(points: mrs.Array, clusters: mrs.Array) -> dict[str, float]:
    widths = silhouette_samples(points, clusters[: len(points)])
    return {"silhouette": float(widths.mean()), "silhouette_sd": float(widths.std())}


def _lines(title: str, trials: mrs.Table, along: str, by: str) -> mrs.Plot:
    series = []
    for name in dict.fromkeys(trial[by] for trial in trials):
        own = [trial for trial in trials if trial[by] == name]
        series.append(mrs.Series([t[along] for t in own], [t["accuracy"] for t in own], name))
    return mrs.Plot(title, series, along, "accuracy on own labels")
