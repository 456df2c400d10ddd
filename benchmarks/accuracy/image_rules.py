"""What `sfcm` loses without each of its rules, on the patients that it was tuned on."""

from contextlib import ExitStack
from unittest import mock

import image_cohorts as real
import numpy as np
from image_cohorts import dice, marked, outline

import napari_mrs as mrs
from napari_mrs.pipeline import classify, extract, fit, sample_rows

NEVER = 1e9
# The values that switch a rule off.
RULES = {
    "Bias field": {"evidence._MR_SIGNALS": ()},
    "Limit on the normal range": {
        "evidence._MOST_PET_SPREAD": None,
        "evidence._MOST_SHIFT_SD": NEVER,
    },
    "Contrast T1": {"evidence._MOST_ENHANCEMENT_SD": 0, "evidence._ENHANCEMENT_ALONE_SD": (0, 0)},
    "Second look for large, faint regions": {"candidates._FAINT_FACTOR": NEVER},
    "Parting at valleys": {"lesions._VALLEY": NEVER},
    "Starting from the core's peak": {"lesions._SEED_SHARE": 0},
    "Trimming by anatomy": {"lesions._UNLIKE_WEIGHT": 0},
    "Cutting thin necks": {"lesions._BULK": NEVER, "lesions._GRAIN": 0},
    "Plateau beside a hot part": {"lesions._PLATEAU_SHARE": NEVER},
    "Filling cores": {"candidates._ENCLOSURE": NEVER, "candidates._ENCLOSURE_ON_PET": NEVER},
    "Doubt at the edge of the view": {"doubts._IN_VIEW": NEVER, "doubts._WHOLLY_IN_VIEW": NEVER},
    "Least strength of a lesion": {"candidates._LESION_FACTOR": 0},
}


def mapped(case):
    method = mrs.get_method("sfcm")
    extracted = extract(case, method)
    return classify(fit(method, [sample_rows(case, extracted, method)], None, 0, False), extracted)


def figures(patients, harder, healthy):
    """Dice on the first two, their `normal` verdicts, and the `tumour` verdicts on the third."""
    cases = patients + harder
    results = [mapped(case) for case in cases]
    scores = [dice(marked(r), outline(case)) for case, r in zip(cases, results, strict=True)]
    missed = sum(result.verdict == "normal" for result in results)
    false = sum(mapped(case).verdict == "tumour" for case in healthy)
    return np.mean(scores[: len(patients)]), np.mean(scores[len(patients) :]), missed, false


if __name__ == "__main__":
    sarcomas, gliomas = real.sarcomas(), real.coarse_gliomas()
    changes = (real.fainter, real.hot_centre, real.beside_bladder)
    harder = [change(case) for change in changes for case in sarcomas]
    harder += [real.biased(real.fainter(case)) for case in gliomas]
    healthy = [crop for case in sarcomas + gliomas for crop in real.tumour_free(case)]
    print(f"{len(sarcomas + gliomas)} patients, {len(harder)} harder, {len(healthy)} crops")
    for rule, values in {"Nothing": {}, **RULES}.items():
        with ExitStack() as stack:
            for name, value in values.items():
                stack.enter_context(mock.patch(f"napari_mrs_sfcm.{name}", value))
            row = figures(sarcomas + gliomas, harder, healthy)
        print("| {} | {:.3f} | {:.3f} | {} | {} |".format(rule, *row), flush=True)
