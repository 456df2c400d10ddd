"""Make the pictures of reports in docs/images, from phantoms, as Chromium prints them.

It needs `chromium` and Poppler's `pdftoppm`.
"""

import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageOps

import napari_mrs as mrs
from napari_mrs import phantoms

IMAGES = Path(__file__).parents[1] / "docs/images"
TOP = 583  # the rows of a page that hold the maps and spectra


def printed(report):
    folder = report.parent
    pdf = folder / "report.pdf"
    browser = ["chromium", "--headless", "--no-sandbox", "--no-pdf-header-footer"]
    subprocess.run([*browser, f"--print-to-pdf={pdf}", report.as_uri()], check=True)
    subprocess.run(
        ["pdftoppm", "-r", "95", "-png", "-singlefile", pdf, folder / "page"], check=True
    )
    return np.asarray(ImageOps.expand(Image.open(folder / "page.png"), 1, "silver"))


def case_page(model, case, folder):
    result = mrs.apply(model, case)
    return printed(mrs.save_report(result, case, folder / "report.html", overwrite=True))


def save(pages, name):
    picture = Image.fromarray(np.hstack(pages)).quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=20)
    picture.save(IMAGES / f"{name}.png", optimize=True)


def main():
    prostates = phantoms.prostate_cohort(4)
    jobs = [
        (mrs.train("sfcm-svm", prostates), prostates[0]),
        (mrs.train("smm", phantoms.single_voxels()), replace(phantoms.brain(), name="brain01")),
    ]
    with TemporaryDirectory() as folder:
        save([case_page(*job, Path(folder)) for job in jobs], "reports")
        brain = jobs[1][1]
        save([case_page("cni", brain, Path(folder))[:TOP]], "cni")
        scores = Path(folder, "scores")
        mrs.evaluate("smm", phantoms.single_voxels(), folds=5, against="dwt", output=scores)
        save([printed(scores / "report.html")], "validation")


if __name__ == "__main__":
    main()
