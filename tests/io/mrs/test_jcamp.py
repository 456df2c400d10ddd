"""JCAMP-DX tables in each of their forms."""

from itertools import groupby

import numpy as np
import pytest

import napari_mrs as mrs


def lettered(number, letters):
    """`letters` stand for the first digits from -9 to 9."""
    digits = str(abs(number))
    return letters[9 + np.sign(number) * int(digits[0])] + digits[1:]


def table(values, form, width=11):
    has_checks = "dif" in form
    for start in range(0, len(values), width):
        part = values[start : start + width + has_checks]
        words = [lettered(value, "ihgfedcba@ABCDEFGHI") for value in part]
        if has_checks:
            words[1:] = [lettered(step, "rqponmlkj%JKLMNOPQR") for step in np.diff(part)]
        if "dup" in form:
            runs = [(word, len([*run])) for word, run in groupby(words)]
            words = [word + lettered(n, "          STUVWXYZs") * (n > 1) for word, n in runs]
        plain = {"affn": " {}", "pac": "{:+}", "exponents": ", {:.6E}"}.get(form)
        yield f"{start:.1f}" + "".join(map(plain.format, part) if plain else words)
    if has_checks and (len(values) - 1) % width:
        yield f"{len(values) - 1}{lettered(values[-1], 'ihgfedcba@ABCDEFGHI')} $$ the last check"


def write(folder, lines, points):
    head = (
        "##TITLE=t\n##DATA TYPE=NMR SPECTRUM\n##XUNITS=PPM\n##FIRSTX=0\n##LASTX=4\n##YFACTOR=0.5\n"
    )
    body = "\n".join(lines)
    (path := folder / "a.jdx").write_text(
        f"{head}##NPOINTS={points}\n##XYDATA=(X++(Y..Y))\n{body}\n##END="
    )
    return path


@pytest.mark.parametrize("form", ["affn", "pac", "exponents", "sqz", "dup", "dif", "difdup"])
def test_every_form_gives_the_planted_values(form, tmp_path):
    random = np.random.default_rng(0)
    for points in range(60, 84):
        steps = random.integers(-600, 600, points) * random.integers(0, 2, points)
        values = steps.repeat(random.choice([1, 1, 3, 12], points))[:points].cumsum()
        scan = mrs.read(write(tmp_path, table(values, form), points))
        np.testing.assert_array_equal(scan.spectrum.ravel(), values / 2)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("11A21K5", "does not go on"),
        ("11A21?K5", "not a number"),
        ("11TK5", "starts with no value"),
        ("11A21K3S999999999999999999999", "the limit is"),
    ],
)
def test_a_damaged_table_is_refused(line, reason, tmp_path):
    lines = [*table(np.arange(40) ** 2, "dif")]
    lines[1] = line + lines[1][7:]
    with pytest.raises(mrs.InputError, match=reason):
        mrs.read(write(tmp_path, lines, 40))


@pytest.mark.parametrize("line", ["0 1 - 2 3", "0 1 --2 3", "0 1 2E 3", "0 1 -E2 3", "A1BC"])
def test_a_stray_character_or_a_lost_abscissa_is_never_passed_over(line, tmp_path):
    with pytest.raises(mrs.InputError, match="not a number"):
        mrs.read(write(tmp_path, [line], 3))


def test_a_lost_line_is_refused(tmp_path):
    with pytest.raises(mrs.InputError, match="expected 40 points, found 29"):
        mrs.read(write(tmp_path, [*table(np.arange(40), "sqz")][1:], 40))


def test_a_real_spectrum_equals_nmrglue(data):
    from nmrglue import jcampdx

    path = data / "spectra/jcamp/aspirin_1h.dx"
    (real, imaginary), ours = jcampdx.read(path)[1], mrs.read(path).spectrum.ravel()[::-1]
    np.testing.assert_array_equal(ours.real, real)
    np.testing.assert_array_equal(np.abs(ours.imag), np.abs(imaginary))


@pytest.mark.parametrize(
    ("lines", "values"),
    [
        (["0AJJ", "2CTJ"], [1, 2, 3, 3, 4]),
        (["0 10JJ", "2 12-3j"], [10, 11, 12, -3, -4]),
        (["0 A0 J J"], [10, 11, 12]),
        (["0E1E2", "2A1"], [51, 52, 11]),
    ],
    ids=["a check that repeats", "plain among packed", "spaces", "E after the abscissa"],
)
def test_forms_that_are_mixed(lines, values, tmp_path):
    scan = mrs.read(write(tmp_path, lines, len(values)))
    np.testing.assert_array_equal(2 * scan.spectrum.ravel(), values)


def test_ntuples_with_no_imaginary_part_are_scaled(tmp_path):
    path = write(tmp_path, ["0 1 2 3"], 3)
    variables = "##SYMBOL=X,R\n##FACTOR=1,4\n##VAR_DIM=3,3\n##FIRST=0,1\n##LAST=4,3\n##UNITS=PPM,\n"
    table = f"##DATA CLASS=NTUPLES\n{variables}##DATA TABLE=(X++(R..R)), XYDATA"
    path.write_text(path.read_text().replace("##XYDATA=(X++(Y..Y))", table))
    np.testing.assert_array_equal(mrs.read(path).spectrum.ravel(), [4, 8, 12])
