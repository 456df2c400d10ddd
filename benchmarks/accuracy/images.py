"""The accuracy figures of the PET and MRI methods' page. Name parts to print only those."""

import sys
from collections import Counter
from dataclasses import replace

import image_cohorts as real
import numpy as np
from image_cohorts import IMAGING, PARTS, dice, marked, outline

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs.pipeline import classify, extract, fit, sample_rows

FOLDS = 5


def verdicts(results):
    return dict(Counter(result.verdict for result in results))


def summary(scores):
    return f"{np.mean(scores):.3f} ({min(scores):.2f})"


def scored(cases, results):
    """Mean Dice (worst) and verdicts; with a glioma's parts, also of its core and enhancement."""
    pairs = list(zip(cases, results, strict=True))
    text = f"{summary([dice(marked(r), outline(case)) for case, r in pairs])} {verdicts(results)}"
    if results[0].classes == PARTS:
        labels = [(r.labels, real.with_parts(case).truth["truth"].array) for case, r in pairs]
        for part, least in (("core", 3), ("enhancing", 4)):
            text += f"; {part} {summary([dice(a >= least, b >= least) for a, b in labels])}"
    return text


def _validated(name, cases, new):
    """The results on `cases` by folds of patients, and on `new` ones by a model of all `cases`."""
    method = mrs.get_method(name)
    in_parts = method.labels == "required" and "t1c" in cases[0].channels
    extracted = [extract(case, method) for case in cases]
    draws = [
        sample_rows(real.with_parts(case) if in_parts else case, features, method, len(cases))
        for case, features in zip(cases, extracted, strict=True)
    ]
    order, results = PARTS if in_parts else None, [None] * len(cases)
    for fold in range(FOLDS):
        model = fit(method, [d for at, d in enumerate(draws) if at % FOLDS != fold], order)
        results[fold::FOLDS] = [classify(model, e, True) for e in extracted[fold::FOLDS]]
    model = fit(method, draws, order)
    return results, [mrs.apply(model, case, allow_mismatch=True) for case in new]


def patients(set_aside=False):
    for cohort in (real.sarcomas, real.gliomas):
        for name in ("sfcm-svm", "svm", "trees"):
            cases, new = cohort(), cohort(True) if set_aside else []
            results, unseen = _validated(name, cases, new)
            yield f"{name}, {len(cases)} {cohort.__name__} tuned on", scored(cases, results)
            if new:
                yield f"{name}, {len(new)} set aside", scored(new, unseen)
                yield f"{name}, all", scored(cases + new, results + unseen)


def set_aside():
    """`patients`, with those set aside too. Each look at them makes them less unseen."""
    return patients(set_aside=True)


def harder():
    on_pet = (real.zero_filled, real.noisier, real.blurrier, real.hot_centre, real.beside_bladder)
    for title, cases, more in (
        ("sarcomas", real.sarcomas(), (*on_pet, real.tightly_cut)),
        ("gliomas at 2 mm", real.coarse_gliomas(), ()),
    ):
        for change in (replace, real.padded, real.biased, real.fainter, *more):
            changed = [change(case) for case in cases]
            results = [mrs.apply("sfcm", case) for case in changed]
            how = "unchanged" if change is replace else change.__name__
            yield f"{title}, {how}", scored(changed, results)


def no_cancer():
    yield "Whole bodies", verdicts(mrs.apply("sfcm-svm", phantoms.whole_body(n)) for n in range(3))
    views = [view for seed in range(20, 25) for view in real.organ_views(phantoms.whole_body(seed))]
    for title in dict.fromkeys(title for title, _ in views):
        yield title, verdicts(mrs.apply("sfcm", view) for own, view in views if own == title)
    for entry in mrs.read_cohort(IMAGING / "prostate/cohort.csv"):
        case = mrs.load_case(entry)
        masked, unmasked = (
            mrs.apply("sfcm-svm", scan, channels="adc,b800,dce_max")
            for scan in (case, replace(case, mask=None))
        )
        truth = mrs.on_grid(case.truth["truth"], masked.grid, labels=True).array > 0
        found = f"Dice {dice(marked(masked), truth):.2f}" if truth.any() else "no cancer"
        yield f"{entry.name}, {found}", f"{masked.verdict}; with no mask, {unmasked.verdict}"
    for title, cases in (("sarcomas", real.sarcomas()), ("gliomas", real.coarse_gliomas())):
        crops = (crop for case in cases for crop in real.tumour_free(case))
        yield f"Tumour-free crops of {title}", verdicts(mrs.apply("sfcm", crop) for crop in crops)


def simulated():
    shares = [
        mrs.apply("sfcm-svm", phantoms.pet_sphere(mm, suv, mm + suv, voxel_mm)).lesions[0][
            "volume_ml"
        ]
        / (np.pi / 6e3 * mm**3)
        for mm in (20, 30, 40)
        for suv in (4, 10, 25)
        for voxel_mm in (2, 4)
    ]
    yield "Spheres, times their volume", f"{min(shares):.2f} to {max(shares):.2f}"
    scores = mrs.evaluate("sfcm-svm", phantoms.prostate_cohort(24, seed=100))["sfcm-svm"]
    yield "24 prostates", f"{scores['dice']:.3f} ({scores['dice_worst']:.2f})"


def strokes():
    for title, cases in (("sarcomas", real.sarcomas()), ("gliomas", real.coarse_gliomas())):
        gains = []
        for seed, case in enumerate(cases):
            tumour = outline(case)
            usable = case.mask.array > 0 if case.mask else np.ones_like(tumour)
            before = dice(marked(mrs.apply("sfcm", case)), tumour)
            for within_mm in (10, np.inf):
                paint = real.strokes(tumour, usable, real.spacing(case), seed, within_mm)
                after = mrs.apply("svm", real.painted(case, paint))
                gains.append(dice(marked(after), tumour) - before)
        yield f"Change of Dice by six strokes, {title}", summary(gains)


if __name__ == "__main__":
    usual = {part.__name__: part for part in (patients, harder, no_cancer, simulated, strokes)}
    for part in sys.argv[1:] or usual:
        for what, figures in {**usual, "set_aside": set_aside}[part]():
            print(f"{what}: {figures}", flush=True)
