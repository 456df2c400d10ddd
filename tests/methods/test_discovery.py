"""Plugins as real distributions on the path, some of them broken."""

from dataclasses import dataclass
from typing import Annotated, Literal

import pytest

import napari_mrs as mrs
from napari_mrs.methods import methods
from toys import Threshold, hot_case

HOOK = "import napari_mrs as mrs\nfrom toys import Threshold\n@mrs.hookimpl\ndef mrs_methods():\n"


@pytest.fixture
def install(tmp_path, monkeypatch, registry):
    def install(package, source):
        module = f"{package.replace('-', '_')}_{tmp_path.name}"
        (tmp_path / f"{module}.py").write_text(source)
        (info := tmp_path / f"{package.replace('-', '_')}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[napari_mrs]\nplugin = {module}\n")
        monkeypatch.syspath_prepend(tmp_path)
        methods.cache_clear()

    return install


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("import not_installed", "failed to load"),
        ("raise SystemExit(3)", "failed to load"),
        (HOOK + "    return ['smm']", "must return a dict"),
        (HOOK + "    return {'smm': Threshold}", "'smm' is taken by napari-mrs"),
    ],
)
def test_a_broken_plugin_is_named_and_hides_nothing(install, source, complaint):
    install("a-broken", source)
    install("sound", HOOK + "    return {'threshold': 'toys:Threshold'}")
    (problem,) = methods().problems
    assert problem.startswith("a-broken: ")
    assert complaint in problem
    assert mrs.apply("threshold", hot_case()).provenance["package"] == "sound"
    assert mrs.get_method("smm").takes == "spectra"


@pytest.mark.parametrize(
    ("offer", "complaint"),
    [
        ("'no_such_module:Method'", "failed to import"),
        ("42", "must be a subclass"),
        ("type('M', (Threshold,), {'contract_version': 99})", "upgrade napari-mrs"),
        ("type('M', (Threshold,), {'predict': lambda self, rows: -rows})", "predict failed"),
        ("type('M', (Threshold,), {'fit': lambda self, rows: 1 / 0})", "ZeroDivisionError"),
    ],
)
def test_a_broken_method_is_blamed_on_its_package(install, offer, complaint):
    install("a-broken", HOOK + f"    return {{'threshold': {offer}}}")
    with pytest.raises(mrs.InputError, match=f"a-broken: .*{complaint}"):
        mrs.apply("threshold", hot_case())


def test_a_model_names_the_package_that_it_needs(install, tmp_path, monkeypatch):
    install("their-package", HOOK + "    return {'threshold': Threshold}")
    path = mrs.save(mrs.train("threshold", [hot_case()]), tmp_path / "m.mrsmodel")
    monkeypatch.undo()
    methods.cache_clear()
    with pytest.raises(mrs.InputError, match="install their-package"):
        mrs.load_model(path)


def test_a_notebook_registers_again_but_takes_no_installed_name(registry):
    mrs.register_method(Threshold)
    newer = mrs.register_method(type("Newer", (Threshold,), {}))
    assert type(mrs.get_method("Threshold")) is newer
    with pytest.raises(mrs.InputError, match="taken by napari-mrs"):
        mrs.register_method(type("Rival", (Threshold,), {"name": "sfcm"}))


@dataclass
class Knobs(Threshold):
    count: Annotated[int, {"min": 1, "max": 9}] = 2
    linkage: Literal["ward", "average"] = "ward"
    widths: tuple[float, ...] = (1.0,)
    smooth: bool = False
    limit: float | None = 1.0


def test_text_becomes_each_parameters_type():
    given = {"count": "3", "Linkage": "AVERAGE", "widths": "1, 2.5", "smooth": "yes"}
    method = mrs.get_method(Knobs, **given, limit="none", **{"spacing-mm": "2"})
    assert method == Knobs(3.0, 3, "average", (1.0, 2.5), True, None)
    assert method.with_settings(count=4).preparation.spacing_mm == 2


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"linkage": "wad"}, "linkage must be one of ward, average; got 'wad'"),
        ({"count": 10}, "count must be a whole number from 1 up to 9; got 10"),
        ({"count": "2.5"}, "count must be a whole number"),
        ({"level": "nan"}, "level must be a number"),
        ({"min_snr": 3}, "threshold has no parameter 'min_snr'; it has level, count"),
    ],
)
def test_a_bad_setting_says_what_is_allowed(setting, message):
    with pytest.raises(mrs.InputError, match=message):
        mrs.get_method(Knobs, **setting)


def test_published_settings_give_way_to_set_ones():
    paper = mrs.get_method("smm:published", min_snr=7)
    assert (paper.preparation.phasing, paper.preparation.min_snr) == ("entropy", 7)
    assert mrs.get_method("smm", published=True, phasing="match").preparation.phasing == "match"
