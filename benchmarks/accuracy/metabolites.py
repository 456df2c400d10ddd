"""The accuracy figures of the pages on preparing spectra and on metabolites."""

import csv
import os
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest import mock

import nibabel
import numpy as np

import napari_mrs as mrs
from napari_mrs import phantoms, spectra
from napari_mrs.spectra import preparation

sys.path.append(str(Path(__file__).parents[2] / "tests/support"))
from planted_metabolites import TOTALS, people, planted

DATA = Path(os.environ["NAPARI_MRS_DATA"])
CHALLENGE = DATA / "spectra/fitting_challenge/lcmodel"
SIEMENS = "spectra/siemens/SVS_30.rda"
SETTINGS = (1.5, 0.03), (3, 0.03), (3, 0.144), (7, 0.02)
ARTEFACTS = "s114", "s200", "s202", "s203", "s420", "s422", "s424"
TUMOURS = "s288", "s304", "s395", "s396"


def challenge(name):
    path = CHALLENGE / f"{name}.RAW"
    return mrs.read(path, mhz=123.2, dwell=1 / 4000, echo_time=0.03, water=path.with_suffix(".H2O"))


def outcome(result):
    return result.verdict if result.labels.any() else next(iter(result.left_out_counts))


def phase_and_shift():
    rows = list(csv.DictReader((DATA / "simulated/single_planted.csv").open()))
    scans = [mrs.read(DATA / f"simulated/single/{row['case']}.nii.gz") for row in rows]
    for name, phasing in (("phase_deg", "match"), ("phase_deg", "entropy"), ("shift_ppm", "match")):
        found = np.ravel([mrs.preprocess(scan, phasing=phasing).maps[name] for scan in scans])
        errors = np.abs((found - [float(row[name]) for row in rows] + 180) % 360 - 180)
        yield (
            f"{name} by {phasing}: median, 90th centile, worst",
            np.percentile(errors, (50, 90, 100)),
        )
    entries = mrs.read_cohort(DATA / "simulated/grids.csv")
    out = ~np.array([mrs.preprocess(mrs.load_case(e).spectra).maps["usable"] for e in entries])
    weights = [nibabel.load(DATA / f"simulated/grids/{e.name}_weights.nii.gz") for e in entries]
    spoiled = np.isnan([image.get_fdata()[..., 0] for image in weights])
    yield (
        "left out",
        f"{out[spoiled].sum()} of {spoiled.sum()} spoiled, {out[~spoiled].sum()} clean",
    )


def deviations():
    for seed, (tesla, echo_time) in enumerate(SETTINGS, 200):
        contents = np.vstack(
            [people(t, n, seed) for t, n in (("normal", 100), ("low", 50), ("high", 50))]
        )
        scores, errors = [], []
        for snr in (15, 40, 100):
            scan, truth = planted(contents, tesla, echo_time, snr, seed + snr)
            found = {k: v.ravel() for k, v in mrs.preprocess(scan).metabolites.amounts.items()}
            scores.append([(found[key] - truth[key]) / found[f"{key}_sd"] for key in TOTALS])
            relative = [
                found[k] / found["tcr"] / (truth[k] / truth["tcr"])
                for k in ("tnaa", "tcho", "ins", "glx")
            ]
            errors.append(np.abs(np.array(relative)[:, :100] - 1))
        within = (np.abs(scores) < 2).mean((0, 2))
        yield (
            f"{tesla} T, TE {echo_time} s",
            f"within two deviations {within.mean():.1%} (least {within.min():.1%}, "
            f"{list(TOTALS)[within.argmin()]}); error of tNAA, tCho, Ins, Glx over tCr in normal "
            f"brain {(100 * np.mean(errors, (0, 2))).round(1)} %; "
            f"its 2HG {found['2hg'][:100].mean():.2f} mM",
        )


def single_voxels():
    yield "10 mM of creatine", mrs.metabolite_maps(challenge("creatine_10mM"))["tcr"].array.item()
    tumours = {name: challenge(name) for name in ("dataset25", "dataset26", "dataset27")}
    tumours["tumour_voxel"] = mrs.read(DATA / "spectra/tumour_voxel/voxel.nii.gz")
    for name, scan in tumours.items():
        yield name, mrs.inspect(scan).fit((0, 0, 0)).ratios[0]
    model = mrs.train("smm", phantoms.single_voxels(), ppm_range=(0.5, 4))
    yield "dataset24", outcome(mrs.apply(model, challenge("dataset24")))
    cohort = mrs.read_cohort(DATA / "spectra/patients/spectra.csv")
    found = {e.name: outcome(mrs.apply(model, e, allow_mismatch=True)) for e in cohort}
    yield "patients", Counter(found.values())
    yield "their artefacts and tumours", {name: found[name] for name in (*ARTEFACTS, *TUMOURS)}


def each_check():
    """How many spectra each check alone leaves out, so that they would pass without it."""
    alone, judge = Counter(), preparation.left_out

    def counting(found, absent, preset):
        reasons, every = judge(found, absent, preset), preset.checks
        for check in every:
            preset.checks = [other for other in every if other != check]
            alone[check.measure] += int(((judge(found, absent, preset) == 0) & (reasons > 0)).sum())
        return reasons

    patients = mrs.read_cohort(DATA / "spectra/patients/spectra.csv")
    cohorts = {
        "model-labelled artefacts": [entry for entry in patients if entry.name in ARTEFACTS],
        "other real spectra": [entry for entry in patients if entry.name not in ARTEFACTS],
        "simulated grids": mrs.read_cohort(DATA / "simulated/grids.csv"),
    }
    with mock.patch.object(preparation, "left_out", counting):
        for name, entries in cohorts.items():
            alone.clear()
            for entry in entries:
                mrs.preprocess(mrs.load_case(entry).spectra, ppm_range=(0.5, 4))
            yield name, dict(alone)


def under_fat():
    """Healthy voxels with added fat of any phase, shift and width, in times the height of NAA."""
    model, random = mrs.train("smm", phantoms.single_voxels()), np.random.default_rng(400)
    files = sorted(DATA.glob("spectra/philips_svs/*act*.[sS][dD]*")), [DATA / SIEMENS]
    scans = [challenge("dataset7"), *(mrs.read(paths[0]) for paths in files)]

    def height(fid, scan, low, high):
        return np.abs(spectra.to_spectrum(fid, scan.dwell, scan.mhz, np.linspace(low, high))).max()

    for times in (3, 10, 30):
        outcomes = Counter()
        for scan in scans * 20:
            time = np.arange(scan.shape[-1]) * scan.dwell * scan.mhz
            ppm = np.array([1.3, 0.9, 1.6, 2.05, 2.25]) + random.uniform(-0.15, 0.15)
            fat = [1, 0.2, 0.08, 0.15, 0.08] @ np.exp(2j * np.pi * np.outer(ppm - 4.65, time))
            fat *= np.exp(2j * np.pi * random.random() - np.pi * random.uniform(0.08, 0.3) * time)
            dry = spectra.remove_water(scan.fid, scan.dwell, scan.mhz)
            fat *= times * height(dry, scan, 1.9, 2.15) / height(fat, scan, 1, 1.6)
            outcomes[outcome(mrs.apply(model, replace(scan, fid=scan.fid + fat)))] += 1
        yield f"fat at {times} times NAA", dict(outcomes)


def real_grids():
    folder = DATA / "spectra/philips_mrsi"
    stored, table = (
        np.load(folder / "spectra.npz"),
        np.genfromtxt(folder / "lcmodel.csv", delimiter=",", names=True),
    )
    scan = mrs.Spectra.from_spectrum(stored["spectra"], stored["ppm"], mhz=127.767, echo_time=0.052)
    scan = replace(scan, affine=np.diag([10, 10, 12, 1]))
    is_sure = [table[f"{key}_sd_percent"] <= 10 for key in ("tnaa", "tcho", "tcr")]
    good = table[np.all(is_sure, 0) & (table["snr"] >= 5)]
    models = {te: mrs.train("smm", phantoms.single_voxels(echo_time=te)) for te in (0.03, 0.052)}
    for name, grid in (("no box", scan), ("its box", scan.with_excited("110x110x36"))):
        ours = mrs.peak_map(grid, "cho/naa").array[tuple(good[axis].astype(int) for axis in "ijk")]
        for part, among in (("all", good["k"] >= 0), ("middle slice", good["k"] == 1)):
            kept = among & np.isfinite(ours)
            r = np.corrcoef(ours[kept], (good["tcho"] / good["tnaa"])[kept])[0, 1]
            yield (
                f"philips_mrsi with {name}, {part}",
                f"{kept.sum()} of {among.sum()} kept, r {r:.3f}",
            )
        yield (
            "its verdicts",
            [mrs.apply(m, grid, allow_mismatch=True).grounds for m in models.values()],
        )
    yield "mrsi_3t", mrs.apply(models[0.03], mrs.read(DATA / "spectra/mrsi_3t/data.nii.gz")).grounds


def whole_heads():
    models = {
        (t, te): mrs.train("smm", phantoms.single_voxels(t, echo_time=te)) for t, te in SETTINGS[:3]
    }
    for box, fat in (((80, 80), 5), ((90, 110), 10), ((110, 130), 40), (None, 3), (None, 15)):
        verdicts = Counter(
            f"{grade} as {mrs.apply(model, head).verdict}"
            for (t, te), model in models.items()
            for grade in ("normal", "low", "high")
            for seed in range(300, 304)
            for head in [phantoms.whole_head(t, grade, te, seed + fat, box, fat)]
        )
        yield f"whole heads, box {box}, fat {fat}", dict(sorted(verdicts.items()))


def tumours_at_the_edge():
    """Small grids cut at random about a tumour, so that it often lies along a side."""
    random, lost, sizes = np.random.default_rng(500), [], []
    for seed in range(500, 520):
        case = phantoms.brain(grade=("low", "high")[seed % 2], seed=seed)
        for _ in range(20):
            spans = random.integers(4, 11, 2)
            starts = random.integers(0, np.subtract(case.spectra.shape[:2], spans) + 1)
            box = tuple(map(slice, starts, starts + spans))
            if (is_tumour := case.truth["truth"].array[box] > 1).sum() >= 3:
                scan = replace(case.spectra, fid=case.spectra.fid[box], excited=None, maps={})
                reasons = mrs.preprocess(scan).maps["left_out"][is_tumour]
                lost.append(np.sum(reasons == mrs.LeftOut.EDGE_OF_EXCITED_BOX))
                sizes.append(reasons.size)
    whole = np.sum(np.subtract(sizes, lost) < 2)
    yield (
        "tumour taken for displacement",
        f"{sum(lost)} of {sum(sizes)} voxels; all in {whole} of {len(lost)} grids",
    )


if __name__ == "__main__":
    parts = [phase_and_shift, deviations, single_voxels, each_check, under_fat]
    parts += [real_grids, whole_heads, tumours_at_the_edge]
    for part in parts:
        for what, figures in part() if part.__name__ in (sys.argv[1:] or [part.__name__]) else ():
            print(f"{what}: {figures}", flush=True)
