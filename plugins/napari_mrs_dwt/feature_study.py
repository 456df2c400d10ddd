"""Which points of the spectrum tell the classes apart, by mRMR."""

from typing import Annotated, Any

import numpy as np
from scipy.special import xlogy

import napari_mrs as mrs

from .search_studies import WINDOWS, Tuned, labelled_spectra


def features(
    cohort: mrs.Cohort, *, count: Annotated[int, {"min": 1, "max": 50}] = 10, **options: Any
) -> mrs.Findings:
    """The ppm values that mRMR selects, with box plots and rank-sum tests between the classes.

    Parameters
    ----------
    count
        How many points to select.
    """
    rows = labelled_spectra(cohort, **options)
    ppm = Tuned.preparation.ppm
    chosen, relevance = mrmr(rows.features, rows.labels, count)
    # The voxels of one patient are not independent, so each patient counts once in a class.
    by_class = {}
    for index, name in enumerate(rows.classes):
        own, patient = rows.features[rows.labels == index], rows.patient[rows.labels == index]
        by_class[name] = np.array([own[patient == one].mean(axis=0) for one in np.unique(patient)])

    means = [mrs.Series(ppm, own.mean(axis=0), name) for name, own in by_class.items()]
    marks = mrs.Series(ppm[chosen], np.max([m.y[chosen] for m in means], axis=0), "mRMR", "points")
    plots = [mrs.Plot("Class means and the selected points", [*means, marks], "ppm", "signal")]
    names = {f"{ppm[at]:.2f} ppm": at for at in chosen}
    peaks = {name: int(np.abs(ppm - centre).argmin()) for name, centre in WINDOWS.items()}
    tests: mrs.Table = []
    for title, points in (("The selected points", names), ("The paper's five peaks", peaks)):
        boxes = [
            mrs.Series(list(points), own[:, list(points.values())].T, name, "boxes")
            for name, own in by_class.items()
        ]
        plots.append(mrs.Plot(title, boxes, y_label="signal"))
        for feature, at in points.items():
            pairs = mrs.rank_sum({name: own[:, at] for name, own in by_class.items()})
            tests += [{"feature": feature, **pair} for pair in pairs]
    for test, p in zip(tests, mrs.bonferroni([test["p"] for test in tests]), strict=True):
        test["p_bonferroni"] = p

    selected = [
        {"rank": rank, "ppm": round(ppm[at], 3), "information_bits": relevance[at]}
        for rank, at in enumerate(chosen, start=1)
    ]
    summary = (
        f"From {len(rows.labels)} spectra, mRMR selects {', '.join(names)}. "
        f"Wilcoxon's tests take each patient's mean, and are corrected for all {len(tests)}. Those "
        "of the selected points are optimistic, as the same labels selected them."
    )
    return mrs.Findings("Features by mRMR", summary, {"mrmr": selected, "wilcoxon": tests}, plots)


def mrmr(values: mrs.Array, labels: mrs.Array, count: int) -> tuple[list[int], mrs.Array]:
    """Columns by minimum redundancy and maximum relevance, and each column's relevance in bits.

    As in Peng, Long and Ding (2005), a column has three states, cut one deviation from its mean.
    """
    centred = values - values.mean(axis=0)
    states = 1 + np.sign(centred).astype(int) * (np.abs(centred) > centred.std(axis=0))
    relevance = _information(states, labels)
    chosen, redundancy = [int(relevance.argmax())], np.zeros(len(relevance))
    while len(chosen) < count:
        redundancy += _information(states, states[:, chosen[-1]])
        merit = relevance - redundancy / len(chosen)
        merit[chosen] = -np.inf
        chosen.append(int(merit.argmax()))
    return chosen, relevance


def _information(states: mrs.Array, other: mrs.Array) -> mrs.Array:
    """The mutual information in bits of each column with `other`."""
    members = (other == np.unique(other)[:, None]) / len(other)
    joint = np.array([members @ (states == state) for state in range(3)])
    independent = joint.sum(axis=0) * joint.sum(axis=1, keepdims=True)
    return (xlogy(joint, joint) - xlogy(joint, independent)).sum(axis=(0, 1)) / np.log(2)
