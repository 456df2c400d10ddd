"""What `prepare` finds, returns and refuses."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from napari_mrs import phantoms
from napari_mrs.data import Corrections, LeftOut, Preparation, Spectra
from napari_mrs.errors import Cancelled, InputError
from napari_mrs.progress import watching
from napari_mrs.spectra import prepare, prepare_together, within_scan
from planted_spectra import (
    CHOLINE,
    FAT,
    GLIOMA,
    HEALTHY,
    INVERTED_LACTATE,
    NECROSIS,
    Scanner,
    angle_between,
    height_at,
    likeness,
)

BRAIN = Preparation()
PHASES, SHIFTS = np.linspace(-175, 175, 12), np.linspace(-0.3, 0.3, 12)


@pytest.mark.parametrize("mhz", [63.9, 127.7, 297.2])
@pytest.mark.parametrize("tissue", [HEALTHY, GLIOMA, CHOLINE, NECROSIS])
def test_phase_and_shift_are_found_with_or_without_naa(tissue, mhz):
    scanner = Scanner(mhz)
    maps = prepare(scanner.scan(scanner.fid(tissue, shift=SHIFTS, phase=PHASES)), BRAIN).maps
    assert angle_between(maps["phase_deg"], PHASES).max() < 10
    # Lipid is broad, and lies 0.01 ppm from where the model has it.
    tolerance = 0.02 if tissue is NECROSIS else 0.005
    # The planted singlets are at rounded places, up to 0.003 ppm above the published ones.
    assert maps["shift_ppm"].ravel() == pytest.approx(SHIFTS + 0.003, abs=tolerance)
    assert maps["usable"].all()


@pytest.mark.parametrize("tesla,echo_time", [(1.5, 0.03), (3, 0.144), (7, 0.02)])
def test_phantoms_with_skewed_lines_and_baselines(tesla, echo_time):
    cases = phantoms.single_voxels(tesla, (8, 8, 16), echo_time, seed=11)
    maps = [prepare(case.spectra, BRAIN).maps for case in cases]
    phase = [angle_between(m["phase_deg"], m["planted_phase_deg"]) for m in maps]
    assert np.median(phase) < 5 and np.max(phase) < 25
    assert max(abs(m["shift_ppm"] - m["planted_shift_ppm"]) for m in maps) < 0.03
    assert sum(not m["usable"] for m in maps) <= 1


@pytest.mark.parametrize("echo_time", [0.144, 0.135, None, 144])
@pytest.mark.parametrize("tissue", [HEALTHY, GLIOMA, ((3.21, 3, 0), (3.03, 1.5, 0))])
def test_inverted_lactate_stays_inverted(tissue, echo_time):
    scanner = Scanner()
    fid = scanner.fid(tissue + INVERTED_LACTATE, phase=PHASES)
    prepared = prepare(scanner.scan(fid, echo_time=echo_time), BRAIN)
    assert angle_between(prepared.maps["phase_deg"], PHASES).max() < 15
    assert (height_at(prepared, 1.29) < -0.08).all() and prepared.maps["usable"].all()


@pytest.mark.parametrize("skipped", [1, 4])
def test_a_late_start_is_undone_as_a_first_order_phase(skipped):
    scanner = Scanner()
    scan = scanner.scan(scanner.fid(HEALTHY, shift=SHIFTS / 3, phase=PHASES), snr=60, water=0)
    late = prepare(replace(scan, fid=scan.fid[..., skipped:]), BRAIN)
    on_time = prepare(scan, BRAIN)
    (step,) = [step for step in late.steps if "first-order" in step]
    assert float(step.split()[3].split("°")[0]) == pytest.approx(22.5 * skipped, abs=6)
    assert "first-order" not in str(on_time.steps)
    assert likeness(late, on_time).min() > 0.9


def test_other_bandwidths_and_lengths_give_the_same_spectrum_and_snr():
    scanners = Scanner(sweep_ppm=10, points=512), Scanner(sweep_ppm=40, points=4096)
    short, long = (
        prepare(s.scan(np.tile(s.fid(HEALTHY), (8, 1)), snr=60), BRAIN) for s in scanners
    )
    assert likeness(short, long).min() > 0.99
    assert short.maps["scale"] == pytest.approx(long.maps["scale"], rel=0.03)
    for prepared in (short, long):
        assert prepared.maps["snr"].mean() == pytest.approx(60, rel=0.2)
        assert prepared.maps["linewidth_hz"].mean() == pytest.approx(0.045 * 127.7, rel=0.1)
        empty = prepared.spectrum.real[..., :60]
        assert prepared.maps["noise"].mean() == pytest.approx(empty.std(-1).mean(), rel=0.3)


@pytest.mark.parametrize("factor", [1e-25, 1e25])
def test_the_units_do_not_matter(factor):
    scanner = Scanner()
    scan = scanner.scan(scanner.fid(HEALTHY, phase=50))
    scaled, plain = prepare(replace(scan, fid=scan.fid * factor), BRAIN), prepare(scan, BRAIN)
    assert scaled.spectrum == pytest.approx(plain.spectrum, abs=1e-3)
    assert scaled.maps["scale"] / factor == pytest.approx(plain.maps["scale"], rel=1e-3)


def test_a_voxel_does_not_depend_on_the_others():
    scanner = Scanner()
    scan = scanner.scan(np.array([scanner.fid(t) for t in (HEALTHY, NECROSIS, GLIOMA)]), snr=60)
    together = prepare(scan, BRAIN).spectrum
    for i in range(3):
        alone = prepare(replace(scan, fid=scan.fid[i]), BRAIN).spectrum
        assert alone[0] == pytest.approx(together[i], abs=1e-3)


def test_what_comes_back():
    scanner = Scanner()
    fields = {"affine": np.diag([2.0, 2, 2, 1]), "name": "scan", "simulated": True}
    scan = scanner.scan(np.tile(scanner.fid(HEALTHY), (3, 2, 1)), **fields)
    scan.fid[0, 0], scan.fid[1, 0, 0, 9], scan.fid[1, 1, 0, 9] = 0, np.nan, np.inf
    given, mask = scan.fid.copy(), np.arange(6).reshape(3, 2, 1) != 5
    prepared = prepare(scan, BRAIN, mask)
    assert prepared.maps["left_out"].ravel().tolist() == [3, 0, 2, 2, 0, 1]
    assert prepared.fid is None and prepared.spectrum.dtype == np.complex64
    assert (prepared.ppm == BRAIN.ppm).all() and (prepared.affine == scan.affine).all()
    assert (prepared.name, prepared.simulated, prepared.echo_time) == ("scan", True, 0.03)
    norms = np.linalg.norm(prepared.spectrum.real, axis=-1)
    assert norms == pytest.approx(prepared.maps["usable"].astype(float), abs=1e-5)
    assert np.array_equal(scan.fid, given, equal_nan=True)


@pytest.mark.parametrize("preset", ["brain", "ex-vivo", "none"])
def test_a_scan_with_no_signal_at_all(preset):
    scan = Spectra(np.zeros((2, 2, 512), complex), dwell=1 / 6000, mhz=500)
    prepared = prepare(scan, Preparation(preset=preset))
    assert (prepared.maps["left_out"] == LeftOut.EMPTY).all() and not prepared.spectrum.any()


def test_corrections_act_on_top_of_the_automatic_steps():
    scanner = Scanner()
    fid = np.array([scanner.fid(HEALTHY, w, 0.05, 70) for w in (0.045, 0.045, 0.045, 0.3, 0.3)])
    by_hand = np.array([[180, 0, 0, 0, 0], [0, 0.2, 0, 0, 0], [0, 0, -1, 1, 0]])[..., None, None]
    scan = scanner.scan(fid, corrections=Corrections(*by_hand))
    prepared = prepare(scan, BRAIN)
    assert height_at(prepared, 2.01)[0] < -0.2
    assert prepared.ppm[prepared.spectrum[1].real.argmax()] == pytest.approx(2.21)
    reasons = [LeftOut.REJECTED_BY_HAND, LeftOut.NO, LeftOut.BROAD_LINES]
    assert prepared.maps["left_out"].ravel()[2:].tolist() == reasons


def test_each_setting_takes_effect():
    scanner = Scanner()
    scan = scanner.scan(scanner.fid(HEALTHY, phase=180), snr=200)
    usual = prepare(scan, BRAIN)

    def changed(**settings):
        return prepare(scan, replace(BRAIN, **settings))

    assert height_at(changed(phasing="none"), 2.01) < -0.2
    assert likeness(prepare(scan, Preparation.published()), usual) > 0.9
    assert height_at(changed(broadening_hz=12), 2.01) < 0.8 * height_at(usual, 2.01)
    raw = changed(normalise=False).spectrum
    assert raw == pytest.approx(
        usual.spectrum * usual.maps["scale"], abs=1e-4 * abs(raw).max().item()
    )
    for remove, low, high in ((True, 0, 0.2), (False, 5, 20)):
        wide = np.abs(changed(remove_water=remove, ppm_range=(5, 0.2)).spectrum).ravel()
        assert low < wide[420:].max() / wide[:380].max() < high
    untouched = changed(preset="none")
    assert untouched.maps["phase_deg"] == 0 and untouched.maps["shift_ppm"] == 0


def test_ex_vivo_keeps_the_peak_beside_the_water():
    scanner, preset = Scanner(500, 14, 8192), Preparation(preset="ex-vivo")
    peaks = (*((p, area, 0.02) for p, area, _ in FAT), (3.03, 9, 0), (3.21, 9, 0), (5.32, 5, 0.02))
    fid = scanner.fid(peaks, 0.01, np.array([0, -0.28, 0.1]), np.array([0, 120, -60]))
    prepared = prepare(scanner.scan(fid, snr=100, water=500), preset)
    truth = prepare(scanner.scan(fid[0], snr=1e4, water=0), preset)
    assert preset == Preparation.ex_vivo() and prepared.maps["usable"].all()
    assert height_at(prepared, 5.32) == pytest.approx(height_at(truth, 5.32).item(), rel=0.05)
    assert height_at(truth, 5.32) / height_at(truth, 1.3) == pytest.approx(5 / 60, rel=0.1)
    assert likeness(prepared, truth).min() > 0.99


@pytest.mark.parametrize("mhz", [127.7, None])
@pytest.mark.parametrize("part", [np.real, np.asarray])
@pytest.mark.parametrize("tissue", [HEALTHY, GLIOMA, NECROSIS])
def test_processed_spectra_are_referenced_and_checked(tissue, part, mhz):
    scanner = Scanner()
    truth = prepare(scanner.scan(np.tile(scanner.fid(tissue), (3, 1))), BRAIN)
    table = part(truth.spectrum[..., ::-1]).copy()
    table[2] = scanner.rng.normal(size=381)
    prepared = prepare(
        Spectra.from_spectrum(table, truth.ppm[::-1] + 0.06, mhz=mhz),
        Preparation(ppm_range=(0.3, 4)),
    )
    assert prepared.maps["usable"].ravel().tolist() == [True, True, False]
    assert prepared.maps["shift_ppm"][:2] == pytest.approx(0.06, abs=0.02)
    assert np.vecdot(prepared.spectrum.real, truth.spectrum.real[..., 10:])[:2].min() > 0.97
    assert np.isnan(prepared.maps["linewidth_hz"]).all() == (mhz is None)


@pytest.mark.parametrize(
    "fields,settings,message",
    [
        ({"nucleus": "31P"}, {}, "only 1H spectra can be prepared; got 31P"),
        ({}, {"preset": "ex-vivo"}, "got 128 MHz.*set preset=brain"),
        ({}, {"ppm_range": (-5, 4)}, "ppm_range is -5 to 4, but the scan covers only -3.35 to"),
        ({}, {"ppm_range": (2, 2)}, "gives 1"),
        ({"dwell": 5e-7}, {}, "Check their units"),
        ({"corrections": Corrections(*np.full((3, 1, 1, 1), np.nan))}, {}, "must be finite"),
        ({"fid": np.ones(16, complex)}, {}, "needs 64 points; got 16"),
        (
            {"corrections": Corrections(*np.zeros((3, 2, 1, 1)))},
            {},
            "phase_deg must have the shape",
        ),
    ],
)
def test_refusals(fields, settings, message):
    scanner = Scanner()
    with pytest.raises(InputError, match=message):
        prepare(replace(scanner.scan(scanner.fid(HEALTHY)), **fields), Preparation(**settings))


def test_preparing_twice_keeps_the_faults_and_the_size():
    scanner = Scanner()
    fid = scanner.fid(HEALTHY) * np.array([[1], [2], [1], [0]])
    scan = scanner.scan(fid, water=np.array([[100], [100], [3e4], [0]]))
    once = prepare(scan, BRAIN)
    twice = prepare(once, BRAIN)
    assert twice.maps["left_out"].ravel().tolist()[:3] == [0, 0, LeftOut.RESIDUAL_WATER]
    assert not twice.maps["usable"][3]
    assert twice.maps["scale"][:2] == pytest.approx(once.maps["scale"][:2], rel=0.02)
    assert likeness(once, twice)[:2].min() > 0.995


def test_a_narrow_scan_can_still_be_looked_at():
    scanner = Scanner(297.2, sweep_ppm=6.7)
    scan = scanner.scan(scanner.fid(HEALTHY))
    prepared = prepare(scan, within_scan(BRAIN, scan))
    assert prepared.ppm[0] == pytest.approx(1.3, abs=0.011) and prepared.maps["usable"]
    assert within_scan(Preparation(ppm_range=(0, 4)), scan).ppm_range == (0, 4)


def test_memory_does_not_grow_past_the_result_and_the_work_can_be_cancelled():
    scanner = Scanner()
    fid = np.zeros((32, 32, 16, 1024), np.complex64)
    fid[:10, :10, 0] = scanner.scan(scanner.fid(HEALTHY)).fid[0]
    scan = Spectra(fid, dwell=scanner.dwell, mhz=scanner.mhz, echo_time=0.03)
    tracemalloc.start()
    prepare(scan, BRAIN)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * fid.nbytes

    def cancel(task, done, total):
        if done:
            raise Cancelled

    with watching(cancel), pytest.raises(Cancelled):
        prepare(scan, BRAIN)


def test_a_gap_in_processed_spectra_is_refused_unless_it_loses_no_peak():
    scanner = Scanner()
    whole = prepare(scanner.scan(scanner.fid(HEALTHY)), Preparation(ppm_range=(0, 6)))

    def without(low, high):
        kept = (whole.ppm < low) | (whole.ppm > high)
        return replace(whole, processed=(whole.spectrum[..., kept], whole.ppm[kept]), maps={})

    with pytest.raises(InputError, match=r"no points from 1\.80 to 2\.20 ppm"):
        prepare(without(1.805, 2.195), BRAIN)
    for preparation in (BRAIN, Preparation(ppm_range=(0.2, 5.8))):
        assert prepare(without(4.4, 5), preparation).maps["usable"].all()


def test_the_ratios_mark_healthy_brain_and_necrosis():
    scanner = Scanner()
    fid = np.array([scanner.fid(tissue) for tissue in (HEALTHY, GLIOMA, NECROSIS)])
    maps = prepare(scanner.scan(fid), BRAIN).maps
    assert (maps["naa_ratio"].ravel() > 1).tolist() == [True, False, False]
    assert (maps["lipid_ratio"].ravel() > 1).tolist() == [False, False, True]


def single_voxels_of_all_sorts():
    """Two protocols, with and without water, and voxels that fail or need a fit of their own."""
    short, long = Scanner(), Scanner(63.9)
    tissues = HEALTHY, GLIOMA, NECROSIS, HEALTHY + FAT
    scans = [
        replace(scanner.scan(scanner.fid(tissue, phase=40 * k)), echo_time=echo_time)
        for scanner, echo_time in ((short, 0.03), (long, 0.144), (long, None))
        for k, tissue in enumerate(tissues)
    ]
    water = short.scan(short.fid([(4.65, 1000, 0)]))
    scans += [replace(scans[k], water=replace(water, fid=(k + 1) * water.fid)) for k in range(2)]
    zero_filled = np.where(np.arange(scans[0].shape[-1]) < 200, scans[0].fid, 0)
    scans += [replace(scans[0], fid=zero_filled), replace(scans[1], mhz=scans[1].mhz + 2e-4)]
    return [*scans, short.scan(short.fid(HEALTHY, width=0.2))]


def test_single_voxels_come_out_the_same_together_as_alone():
    scans = single_voxels_of_all_sorts()
    together = prepare_together(scans, BRAIN)
    assert {bool(clean.maps["usable"].item()) for clean in together.values()} == {True, False}
    for scan in scans:
        ours, alone = together[scan], prepare(scan, BRAIN)
        assert ours.spectrum == pytest.approx(alone.spectrum, abs=1e-3)
        assert (ours.steps, ours.header) == (alone.steps, alone.header)
        assert ours.maps["left_out"] == alone.maps["left_out"]
        assert ours.metabolites.water == pytest.approx(alone.metabolites.water)
        for key in ("tnaa", "tcho", "lipid"):
            found, expected = (each.metabolites.amounts for each in (ours, alone))
            assert abs(found[key] - expected[key]) < 0.1 * expected[f"{key}_sd"]


def test_only_single_voxels_with_a_signal_are_prepared_together():
    scanner = Scanner()
    voxel, grid = (scanner.scan(scanner.fid(HEALTHY, phase=phase)) for phase in (0, PHASES))
    others = grid, replace(voxel, fid=0 * voxel.fid), replace(voxel, nucleus="31P")
    assert list(prepare_together([*others, voxel], BRAIN)) == [voxel]
