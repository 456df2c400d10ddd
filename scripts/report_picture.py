"""Make docs/images/reports.png: two reports of phantoms, as Chromium prints them.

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

PICTURE = Path(__file__).parents[1] / "docs/images/reports.png"


def printed(model, case, folder):
    report = mrs.save_report(mrs.apply(model, case), case, folder / "report.html", overwrite=True)
    pdf = folder / "report.pdf"
    browser = ["chromium", "--headless", "--no-sandbox", "--no-pdf-header-footer"]
    subprocess.run([*browser, f"--print-to-pdf={pdf}", report.as_uri()], check=True)
    subprocess.run(
        ["pdftoppm", "-r", "95", "-png", "-singlefile", pdf, folder / "page"], check=True
    )
    return np.asarray(ImageOps.expand(Image.open(folder / "page.png"), 1, "silver"))


def main():
    prostates = phantoms.prostate_cohort(4)
    jobs = [
        (mrs.train("sfcm-svm", prostates), prostates[0]),
        (mrs.train("smm", phantoms.single_voxels()), replace(phantoms.brain(), name="brain01")),
    ]
    with TemporaryDirectory() as folder:
        pages = Image.fromarray(np.hstack([printed(*job, Path(folder)) for job in jobs]))
    pages.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=20).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
