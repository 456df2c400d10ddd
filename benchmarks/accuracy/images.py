"""The accuracy figures of the PET and MRI methods' page."""

import os
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

import napari_mrs as mrs
from napari_mrs import phantoms

sys.path.insert(0, str(Path(__file__).parents[2] / "tests/support"))
from sfcm_cases import changed, dice, marked, on_pet_grid, outline, painted, slabs, strokes

IMAGING = Path(os.environ["NAPARI_MRS_DATA"], "imaging")
PROSTATE_CHANNELS = {"channels": "adc,b800,dce_max"}


def verdicts(results):
    return dict(Counter(result.verdict for result in results))


def cohorts(simulated):
    names = ("sfcm-svm", "sfcm", "svm", "sfcm-svm:published")
    for title, cohort, settings in (
        ("sarcomas", IMAGING / "sarcoma/cohort.csv", {}),
        ("gliomas", IMAGING / "glioma/cohort.csv", {}),
        ("prostates", IMAGING / "prostate/cohort.csv", PROSTATE_CHANNELS),
        ("simulated prostates", simulated, {}),
    ):
        for name in names:
            scores = mrs.evaluate(name, cohort, **settings)[name]
            figures = f"Dice {scores['dice']:.3f} ({scores['dice_worst']:.2f})"
            yield f"{name}, {title}", f"{figures}; {scores['false_lesions']:.1f} false lesions"


def real_prostates():
    cohort = list(mrs.read_cohort(IMAGING / "prostate/cohort.csv"))
    for entry in cohort:
        others = [other for other in cohort if other is not entry]
        result = mrs.apply(mrs.train("sfcm-svm", others, **PROSTATE_CHANNELS), entry)
        gland = result.left_out != mrs.LeftOut.OUTSIDE_MASK
        truth = mrs.on_grid(mrs.load_case(entry).truth["truth"], result.grid, labels=True).array > 0
        figures = f"{result.verdict}; {marked(result)[gland].mean():.1%} of the gland marked"
        if (cancer := gland & truth).any():
            figures += f"; {marked(result)[cancer].mean():.0%} of its cancer found"
        yield entry.name, figures


def simulated_prostates(cohort):
    model, shares = mrs.train("sfcm-svm", cohort), []
    for seed in range(200, 220):
        case = phantoms.prostate(seed=seed, lesions_ml=(0.3,))
        shares.append(marked(mrs.apply(model, case))[outline(case)].mean())
    yield "20 lesions of 0.3 mL", f"the least found is {min(shares):.0%}"
    for title, has_cancer in (("with", True), ("without", False)):
        cases = [case for case in cohort if outline(case).any() == has_cancer]
        results = (mrs.apply("sfcm-svm", case, channels="adc") for case in cases)
        yield f"ADC alone, {title} cancer", verdicts(results)


def hot_parts(case):
    inside = outline(case)
    depth = ndimage.distance_transform_edt(inside, case.channels["pet"].grid.spacing)
    along = np.indices(inside.shape)[0]
    return {
        "all": inside,
        "half": inside & (along > np.median(along[inside])),
        "the central 30 %": depth > np.quantile(depth[inside], 0.7),
    }


def sarcomas():
    table = IMAGING / "sarcoma/cohort.csv"
    cases = [on_pet_grid(mrs.load_case(entry)) for entry in mrs.read_cohort(table)]
    model = mrs.train("sfcm-svm", cases)

    beyond = [mrs.apply(model, slab, allow_mismatch=True) for c in cases for slab in slabs(c)]
    labels = np.concatenate([result.labels.ravel() for result in beyond])
    yield "Slabs", f"{(labels[labels > 0] > 1).mean():.1%} marked; {verdicts(beyond)}"

    lost, tight, stroked = {}, [], []
    for seed, case in enumerate(cases):
        inside, (pet, t1) = outline(case), case.channels.values()
        before = marked(mrs.apply(model, case))
        for title, part in hot_parts(case).items():
            hotter = changed(case, pet=lambda suv, part=part: suv * (1 + 2 * part))
            after = mrs.apply(model, hotter)
            shrunk = 1 - marked(after).sum() / before.sum()
            cleared = (after.labels[before & inside] == 1).mean()
            lost.setdefault(title, []).append((round(shrunk, 2), round(cleared, 2)))
        mask = ndimage.distance_transform_edt(~inside, pet.grid.spacing) <= 5.5
        tight.append(mrs.apply("sfcm-svm", replace(case, mask=mrs.Volume(1 * mask, pet.affine))))
        paint = strokes(inside, np.isfinite(t1.array), t1.grid.spacing, seed)
        stroked.append(dice(marked(mrs.apply("svm", painted(case, paint))), inside))
    for title, shares in lost.items():
        yield (
            f"SUV tripled in {title}: volume lost, tumour cleared",
            np.array(sorted(shares)[-5:]).tolist(),
        )
    yield "Masked 5 mm beyond the outline", verdicts(tight)
    yield "Six strokes", f"Dice {np.mean(stroked):.3f}"
    for mm in (2.5, 6):
        scores = mrs.evaluate("sfcm-svm", table, spacing_mm=mm)["sfcm-svm"]
        yield f"At {mm} mm", f"Dice {scores['dice']:.3f}"


if __name__ == "__main__":
    pelvises = phantoms.prostate_cohort(24, seed=100)
    for part in (sarcomas(), real_prostates(), simulated_prostates(pelvises), cohorts(pelvises)):
        for what, figures in part:
            print(f"{what}: {figures}", flush=True)
