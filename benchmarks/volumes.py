"""Image maps, resampling and registration, beside library scripts."""

import numpy as np
import SimpleITK as sitk
from scipy.optimize import curve_fit
from scipy.signal import lfilter

import napari_mrs as mrs
from harness import Row, data_folder, main, seconds
from napari_mrs.volumes import SpoiledGradientEcho, Tofts, adc, parker, resample

rng = np.random.default_rng(7141)
BRAIN = mrs.Grid((240, 240, 155), np.eye(4))


def itk_image(array, grid):
    image = sitk.GetImageFromArray(array.T.astype(np.float32))
    image.SetSpacing(grid.spacing.tolist())
    image.SetOrigin(grid.affine[:3, 3].tolist())
    image.SetDirection((grid.affine[:3, :3] / grid.spacing).ravel().tolist())
    return image


def diffusion():
    b, signal = (50, 400, 800), rng.integers(1, 999, (256, 256, 30, 3), dtype=np.uint16)
    peer = seconds(lambda: np.polyfit(b, np.log(signal.reshape(-1, 3).T.astype(float)), 1))
    yield Row("ADC, 256 × 256 × 30 × 3", seconds(lambda: adc(signal, b)), peer, "polyfit", "2×")


def perfusion():
    times, fine = 3.4 * np.arange(45), np.arange(0, 155, 0.5)
    plasma = parker(fine - 30) / 0.58

    def curve(times, ktrans, ve):
        kept = np.exp(-ktrans / ve * 0.5 / 60)
        return np.interp(
            times, fine, lfilter([ktrans / 240, ktrans / 240 * kept], [1, -kept], plasma)
        )

    sequence = SpoiledGradientEcho(1.5, 0.004, 15, 4)

    def enhanced(times, ktrans, ve):
        return sequence.enhancement(curve(times, ktrans, ve))[0]

    planted = rng.uniform((0.05, 0.1), (0.8, 0.6), (200, 2))
    for what, model, noise, echo in (
        ("concentration", curve, 0.02, None),
        ("signal", enhanced, 0.05, sequence),
    ):
        curves = np.array([model(times, *p) for p in planted]) + rng.normal(0, noise, (200, 45))

        def peer(model=model, curves=curves):
            return [
                curve_fit(model, times, c, (0.2, 0.3), bounds=(1e-4, (5, 1)))[0] for c in curves
            ]

        def ours(curves=curves, echo=echo):
            tofts = Tofts(fine, plasma)
            return [tofts.fit(curves, times, echo) for _ in range(250)][-1]

        np.testing.assert_allclose(ours()["ktrans"], np.array(peer())[:, 0], rtol=0.02)
        each = seconds(ours) / 50_000, seconds(peer, 1) / 200
        yield Row(f"Tofts fit to {what}, a voxel of 45 frames", *each, "curve_fit", "100×")


def resampling():
    coarse = BRAIN.with_spacing(2)
    for what, source, target in (("2 to 1 mm", coarse, BRAIN), ("1 to 2 mm", BRAIN, coarse)):
        array = np.asfortranarray(rng.random(source.shape, dtype=np.float32))
        reference = itk_image(np.zeros(target.shape), target)

        def peer(array=array, source=source, reference=reference):
            image = itk_image(array, source)
            if source is BRAIN:
                image = sitk.SmoothingRecursiveGaussian(image, 0.6)
            return sitk.GetArrayFromImage(sitk.Resample(image, reference))

        ours = seconds(lambda a=array, s=source, t=target: resample(a, s, t))
        yield Row(f"Resample a brain, {what}", ours, seconds(peer), "SimpleITK", "2×")


def registration(imaging):
    fixed, still = (
        mrs.read(imaging / f"glioma/pat0004/{name}.nii.gz") for name in ("flair", "t1c")
    )
    shift, turn = rng.uniform(-5, 5, (2, 3))
    moved = mrs.register(still, fixed, shift_mm=shift, turn_deg=turn, automatic=False)

    def peer():
        one, other = (itk_image(volume.array, volume.grid) for volume in (fixed, moved))
        start = sitk.Euler3DTransform(fixed.grid.corners.mean(axis=0).tolist())
        method = sitk.ImageRegistrationMethod()
        method.SetMetricAsMattesMutualInformation(32)
        method.SetMetricSamplingStrategy(method.RANDOM)
        method.SetMetricSamplingPercentage(0.01, 1)
        method.SetInterpolator(sitk.sitkLinear)
        method.SetOptimizerAsRegularStepGradientDescent(1, 0.01, 100)
        method.SetOptimizerScalesFromPhysicalShift()
        method.SetShrinkFactorsPerLevel([4, 2, 1])
        method.SetSmoothingSigmasPerLevel([2, 1, 0])
        method.SetInitialTransform(start)
        return method.Execute(one, other)

    ours = seconds(lambda: mrs.register(moved, fixed), 2)
    yield Row("Rigid registration, 240 × 240 × 155", ours, seconds(peer, 1), "SimpleITK", "2×")


def run():
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    imaging = data_folder() / "imaging"
    yield from diffusion()
    yield from perfusion()
    yield from resampling()
    yield from registration(imaging)


if __name__ == "__main__":
    main(run)
