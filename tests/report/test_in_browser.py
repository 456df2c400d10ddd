"""What only a browser can tell: that a case prints on one page, and that the overview sorts."""

import base64
import hashlib
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs import phantoms
from toys import Threshold, hot_case

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

CLICKS = """
const order = () => [...document.querySelectorAll("#cases a")].map((a) => a.textContent).join("");
const buttons = [...document.querySelectorAll("#cases button")];
const heading = buttons.find((b) => b.innerText == "SUVmax");
document.title = [1, 2].map(() => (heading.click(), order())).join(" ");
"""


def browse(path, *options):
    profile = f"--user-data-dir={path.parent / 'profile'}"
    command = [CHROMIUM, "--headless", "--no-sandbox", profile, *options, path.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def test_the_fullest_report_prints_on_one_page(tmp_path):
    case = phantoms.prostate()
    channels = {"pet": (pet := case.channels["pet"]), **case.channels}
    spots = np.ones_like(pet.array)
    spots[2::8, 2::8, 2::8] = spots[3::8, 2::8, 2::8] = 9
    channels |= {"pet": replace(pet, array=spots), **{f"other_{n}": pet for n in range(4)}}
    result = mrs.apply(Threshold, mrs.Case("A long name " * 12, channels=channels))
    assert len(result.lesions) > 12
    browse(mrs.save(result, tmp_path) / "report.html", f"--print-to-pdf={tmp_path / 'a.pdf'}")
    assert len(re.findall(rb"/Type\s*/Page\b", (tmp_path / "a.pdf").read_bytes())) == 1


def test_the_overview_sorts_numbers_as_numbers_and_empty_cells_last(tmp_path):
    cases = [hot_case(name, lesion=slice(0)) for name in "abcd"]
    for case, hottest in zip(cases, (20, 1, 1200, 9), strict=True):
        case.channels["pet"].array[3:5, 3:5, 3] = hottest
    mrs.apply_cohort(Threshold, cases, tmp_path)
    # The page's policy lets no other script run, so this one is added to it.
    digest = base64.b64encode(hashlib.sha256(CLICKS.encode()).digest()).decode()
    text = (path := tmp_path / "report.html").read_text("utf-8")
    text = text.replace("script-src", f"script-src 'sha256-{digest}'")
    path.write_text(text.replace("</body>", f"<script>{CLICKS}</script></body>"), "utf-8")
    assert "<title>dacb cadb</title>" in browse(path, "--dump-dom")
