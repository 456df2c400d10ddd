"""What a report adds to mapping a case, and how soon an overview of 2,000 cases opens."""

import base64
import hashlib
import re
import subprocess
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import napari_mrs as mrs
from harness import Row, data_folder, main, median_seconds, seconds
from napari_mrs import phantoms
from napari_mrs.io import read_preview
from napari_mrs.pipeline import result_subject
from napari_mrs.report import Listed, case_report, overview, preview_of

CASES = 2000
# Reading a height makes the browser lay the page out.
PROBE = """addEventListener("load", () => {
  const now = () => (document.body.offsetHeight, performance.now()), opened = now();
  document.querySelector("#cases th.number").click();
  document.title = `${opened} ${now() - opened}`;
})"""


def reported(result):
    subject = result_subject(result)
    return case_report(subject), preview_of(subject)


def in_chromium(page, folder):
    """The seconds until the page is loaded and laid out, and those to sort it."""
    digest = base64.b64encode(hashlib.sha256(PROBE.encode()).digest()).decode()
    page = page.replace("script-src", f"script-src 'sha256-{digest}'")
    path = folder / "probed.html"
    path.write_text(page.replace("</body>", f"<script>{PROBE}</script></body>"), "utf-8")
    command = ["chromium", "--headless", "--no-sandbox", "--dump-dom", path.as_uri()]
    runs = [subprocess.run(command, capture_output=True, text=True, check=True) for _ in range(3)]
    times = [map(float, re.search("<title>(.*?)<", run.stdout)[1].split()) for run in runs]
    return [median(ms) / 1000 for ms in zip(*times, strict=True)]


def overview_rows(what, model, cases, folder):
    rows, listed = mrs.apply_cohort(model, cases, folder), []
    for number in range(CASES):
        row = rows[number % len(rows)]
        preview = read_preview(folder / row["folder"])
        if "picture" in preview:  # A browser would decode equal pictures only once.
            preview["picture"] = f"{preview['picture'].rstrip('=')[:-4]}{number:04d}"
        listed.append(Listed(row | {"case": f"case{number}"}, preview, "report.html"))
    name = f"The overview of {CASES:,} {what}"
    yield Row(f"{name}: writing it", seconds(lambda: overview(listed, ["cases.csv"])))
    opening, sorting = in_chromium(overview(listed, ["cases.csv"]), folder)
    yield Row(f"{name}: opening it in Chromium", opening)
    yield Row(f"{name}: sorting it", sorting)


def run():
    sarcomas = mrs.read_cohort(data_folder() / "imaging/sarcoma/cohort.csv")
    voxels = phantoms.single_voxels(counts=(8, 4, 4))
    of_images, of_spectra = mrs.train("sfcm", sarcomas[:4]), mrs.train("smm", voxels)
    jobs = {
        "a sarcoma's PET and T1": (of_images, sarcomas),
        "a simulated grid of spectra on its anatomy": (of_spectra, [phantoms.brain()] * 3),
        "a simulated single voxel": (of_spectra, voxels),
    }
    for what, (model, cases) in jobs.items():
        results = [mrs.apply(model, case) for case in cases]
        yield Row(f"The report of {what}", median_seconds(reported, results))
    with TemporaryDirectory() as name:
        yield from overview_rows("sarcomas", of_images, sarcomas, Path(name, "images"))
        yield from overview_rows("single voxels", of_spectra, voxels, Path(name, "spectra"))


if __name__ == "__main__":
    main(run)
