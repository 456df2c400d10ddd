"""The manual's code blocks and the examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from napari_mrs.cli.demo import run_demo

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").rglob("*.md"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run(arguments, folder):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    run_demo(folder := tmp_path_factory.mktemp("manual") / "demo")
    return folder


@pytest.mark.parametrize(
    "page", [p for p in [ROOT / "README.md", *PAGES] if blocks(p, "python")], ids=lambda p: p.stem
)
def test_python_blocks(page, demo, tmp_path):
    (tmp_path / "demo").symlink_to(demo)
    run(["-c", "\n".join(blocks(page, "python"))], tmp_path)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=lambda p: p.stem)
def test_command_blocks(page, demo, tmp_path):
    (tmp_path / "demo").symlink_to(demo)
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "napari-mrs"
        arguments += ["--no-viewer"] * (arguments[0] == "demo")
        run(["-c", "from napari_mrs.cli import main; main()", *arguments], tmp_path)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.stem)
def test_examples(script, tmp_path):
    run([script], tmp_path)


def test_links_lead_somewhere():
    for page in (*PAGES, *ROOT.glob("*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
