"""The accuracy figures of the spectral methods' pages. Simulated, unless marked real.

Name some methods as arguments to measure those alone.
"""

import os
import sys
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import nibabel
import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

import napari_mrs as mrs
from napari_mrs import phantoms

SIMULATED = Path(os.environ["NAPARI_MRS_DATA"], "simulated")
GRADES = ("normal", "low", "high")
BY_PEAKS = ("peak-nn", "peak-lda", "cho-cr")


def variants(*names):
    return [name + suffix for name in filter(is_wanted, names) for suffix in ("", ":published")]


def is_wanted(name):
    return name in (sys.argv[1:] or [name])


def real_grids():
    """Two healthy volunteers, with no mask and no stated box."""
    folder = SIMULATED.with_name("spectra")
    stored = np.load(folder / "philips_mrsi/spectra.npz")
    facts = {"mhz": 127.767, "echo_time": 0.052, "affine": np.diag([10, 10, 12, 1])}
    yield "philips_mrsi", mrs.Spectra.from_spectrum(stored["spectra"], stored["ppm"], **facts)
    yield "mrsi_3t", mrs.read(folder / "mrsi_3t/data.nii.gz")


def simulated_grids():
    """Each case, its grade, and its planted weights, which are NaN where a voxel is spoiled."""
    for entry in mrs.read_cohort(SIMULATED / "grids.csv"):
        planted = nibabel.load(SIMULATED / "grids" / f"{entry.name}_weights.nii.gz").get_fdata()
        yield mrs.load_case(entry), entry.notes["grade"], planted


def phantom_grids():
    for grade in GRADES:
        for seed in range(100, 108):
            case = replace(phantoms.brain(grade=grade, seed=seed), label=grade)
            yield case, grade, np.stack([case.spectra.maps[f"planted_{g}"] for g in GRADES], -1)


def on_grids(model, grids, change=lambda spectra: spectra):
    results = [mrs.apply(model, replace(c, spectra=change(c.spectra))) for c, *_ in grids]
    found = np.concatenate([result.probabilities.reshape(-1, 3) for result in results])
    planted = np.concatenate([weights.reshape(-1, 3) for *_, weights in grids])
    clean, classified = ~np.isnan(planted[:, 0]), ~np.isnan(found[:, 0])
    right = classified & (found.argmax(axis=1) == planted.argmax(axis=1))
    misses = Counter(
        f"{grade} as {result.verdict}"
        for result, (case, grade, _) in zip(results, grids, strict=True)
        if result.verdict != case.label
    )
    return (
        f"error {np.nanmean((found - planted) ** 2):.4f}; voxels right {right[clean].mean():.1%}, "
        f"left out {1 - classified[clean].mean():.1%}; "
        f"patients {len(grids) - misses.total()} of {len(grids)} {dict(sorted(misses.items()))}"
    )


def grading(simulated):
    low_field, high_field = phantoms.single_voxels(1.5), phantoms.single_voxels(3.0)
    for title, training, grids in (
        ("single.csv", SIMULATED / "single.csv", simulated),
        ("single_without_III.csv", SIMULATED / "single_without_III.csv", simulated),
        ("1.5 T phantoms", low_field, simulated),
        ("3 T phantoms, on phantom grids", high_field, list(phantom_grids())),
    ):
        for name in variants("smm", "convex-nmf", "dwt", *BY_PEAKS):
            yield f"{name} from {title}", on_grids(mrs.train(name, training), grids)


def robustness(simulated):
    """Default `smm` on grids that are made worse."""
    model, random = mrs.train("smm", SIMULATED / "single.csv"), np.random.default_rng(0)

    def times(factor):
        def change(scan):
            seconds = np.arange(scan.shape[-1]) * scan.dwell
            return replace(scan, fid=scan.fid * factor(seconds * scan.mhz))

        return change

    def noisier(fold):
        def change(scan):
            spread = scan.fid[..., -64:].real.std(axis=-1, keepdims=True) * np.sqrt(fold**2 - 1)
            noise = random.normal(size=(*scan.shape, 2)) @ (1, 1j)
            return replace(scan, fid=scan.fid + np.median(spread) * noise)

        return change

    for title, change in {
        "a further shift of 0.2 ppm": times(lambda t: np.exp(2j * np.pi * 0.2 * t)),
        "lines 0.035 ppm wider": times(lambda t: np.exp(-np.pi * 0.035 * t)),
        "twice the noise": noisier(2),
        "three times the noise": noisier(3),
    }.items():
        yield f"smm with {title}", on_grids(model, simulated, change)


def matched(name, cases):
    """The share of spectra in their label's cluster, when clustered with no labels."""
    model = mrs.train(name, [replace(case, label=None) for case in cases])
    clusters = np.array([mrs.apply(model, case).labels.item() for case in cases])
    labels = np.array([case.label for case in cases])
    counts = contingency_matrix(labels[clusters > 0], clusters[clusters > 0])
    return counts[linear_sum_assignment(counts, maximize=True)].sum() / len(cases)


def clustering():
    for name in variants("dwt"):
        for table in ("single_without_III.csv", "single.csv"):
            cases = [mrs.load_case(entry) for entry in mrs.read_cohort(SIMULATED / table)]
            yield f"{name} clusters {table}", f"{matched(name, cases):.1%}"
        shares = [
            matched(name, phantoms.single_voxels(tesla, seed=seed))
            for tesla in (1.5, 3.0)
            for seed in range(100, 105)
        ]
        yield f"{name} clusters ten phantom cohorts", f"{np.mean(shares):.1%} ({min(shares):.1%})"


def memberships():
    for name, scan in real_grids():
        result = mrs.apply("dwt", scan)
        winners = result.probabilities[result.labels > 0].max(axis=1)
        yield f"dwt on real {name}, 10th centile and median", np.percentile(winners, (10, 50))


def choline_index(simulated):
    def tally(cases):
        verdicts, counts = Counter(), np.zeros((2, 3), int)
        for scan, grade, share in cases:
            result = mrs.apply("cni", scan)
            verdicts[f"{'normal' if grade == 'normal' else 'tumour'} as {result.verdict}"] += 1
            for row, among in enumerate((share < 0.1, share > 0.5)):
                counts[row] += np.bincount(result.labels[among], minlength=3)
        shares = (100 * counts / counts.sum(axis=1, keepdims=True)).round(1).tolist()
        return f"{dict(verdicts)}; % with no class, normal, tumour, of normal and tumour {shares}"

    yield "cni on grids.csv", tally((c.spectra, g, 1 - w[..., 0]) for c, g, w in simulated)
    yield (
        "cni on phantom grids",
        tally((c.spectra, g, 1 - w[..., 0]) for c, g, w in phantom_grids()),
    )
    designs = product(
        (((90, 110), 10), ((110, 130), 40), (None, 3), (None, 15)),
        ((1.5, 0.03), (1.5, 0.144), (3, 0.03), (3, 0.144), (7, 0.02)),
        ("normal", "normal", "low", "high"),
    )
    heads = (
        phantoms.whole_head(tesla, grade, echo_time, seed, box, fat)
        for seed, ((box, fat), (tesla, echo_time), grade) in enumerate(designs, 600)
    )
    # Their truth gives a voxel its commonest tissue, so normal ones hold up to half of tumour.
    shares = np.array([np.nan, 0, 1, 1])
    cases = ((head.spectra, head.label, shares[head.truth["truth"].array]) for head in heads)
    yield "cni on whole heads", tally(cases)
    for name, scan in real_grids():
        result = mrs.apply("cni", scan)
        index = result.maps["cni"][result.labels > 0]
        yield f"cni on real {name}", f"{result.grounds} {np.mean(index > 2):.1%} are over 2."


def biopsies():
    def aucs(cohort, seed=0):
        scores = mrs.evaluate({name: name for name in names}, cohort, seed=seed)
        return [scores[name]["auc"] for name in names]

    names = variants(*BY_PEAKS)
    by_seed = np.array([aucs(SIMULATED / "biopsies.csv", seed) for seed in range(10)]).T
    by_cohort = np.mean([aucs(phantoms.biopsies(seed=seed)) for seed in range(100, 110)], axis=0)
    for name, own, mean in zip(names, by_seed, by_cohort, strict=True):
        spread = f"{own.min():.3f} to {own.max():.3f} over ten seeds"
        yield f"{name}, AUC", f"{own[0]:.2f} ({spread}); ten phantom cohorts {mean:.2f}"


if __name__ == "__main__":
    grids = list(simulated_grids())
    for part, names in (
        (choline_index(grids), ["cni"]),
        (memberships(), ["dwt"]),
        (clustering(), ["dwt"]),
        (biopsies(), BY_PEAKS),
        (grading(grids), ["smm", "convex-nmf", "dwt", *BY_PEAKS]),
        (robustness(grids), ["smm"]),
    ):
        for what, figures in part if any(map(is_wanted, names)) else ():
            print(f"{what}: {figures}", flush=True)
