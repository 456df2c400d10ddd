"""Comparing two visits, beside a SimpleITK script that aligns, measures, matches and subtracts."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk

import napari_mrs as mrs
from harness import Row, command, data_folder, main, seconds

FLIP = np.diag([-1.0, -1, 1, 1])


def as_itk(volume, dtype):
    image = sitk.GetImageFromArray(np.nan_to_num(volume.array).T.astype(dtype))
    affine = FLIP @ volume.affine
    image.SetSpacing(volume.grid.spacing)
    image.SetDirection((affine[:3, :3] / volume.grid.spacing).ravel())
    image.SetOrigin(affine[:3, 3])
    return image


def registered(fixed, moving):
    """As in SimpleITK's own notebooks: three levels, and mutual information on a sample."""
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(50)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(max(0.01, min(1, 20_000 / fixed.GetNumberOfPixels())), 1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2, 0.01, 100)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([4, 2, 1])
    method.SetSmoothingSigmasPerLevel([2, 1, 0])
    centring = sitk.CenteredTransformInitializerFilter.GEOMETRY
    method.SetInitialTransform(
        sitk.CenteredTransformInitializer(fixed, moving, sitk.Euler3DTransform(), centring)
    )
    return method.Execute(fixed, moving)


def scripted(before, after, on):
    """It gives no diameters or SUVpeak, and does not check the alignment."""
    transform = registered(before[on], after[on])
    numbered = [sitk.ConnectedComponent(visit["truth"], True) for visit in (before, after)]
    for name in before.keys() - {"truth"}:
        for visit, lesions in zip((before, after), numbered, strict=True):
            own = sitk.Resample(lesions, visit[name], interpolator=sitk.sitkNearestNeighbor)
            sitk.LabelStatisticsImageFilter().Execute(visit[name], own)
        sitk.Resample(after[name], before[name], transform) - before[name]
    carried = sitk.Resample(numbered[1], numbered[0], transform, sitk.sitkNearestNeighbor)
    one, other = map(sitk.GetArrayViewFromImage, (numbered[0], carried))
    return transform, set(zip(one[one > 0].tolist(), other[one > 0].tolist(), strict=True))


def row(what, case, on):
    case = replace(case, mask=None)
    visits = case, mrs.phantoms.revisit(case)
    images = [
        {"truth": as_itk(replace(own.truth["truth"], array=own.truth["truth"].array > 0), "u1")}
        | {name: as_itk(image, "f4") for name, image in own.channels.items()}
        for own in visits
    ]
    ours = seconds(partial(mrs.compare, *visits))
    peer = seconds(partial(scripted, *images, on), 2)
    with TemporaryDirectory() as folder:
        tables = [mrs.save([own], Path(folder, f"{own.name}.csv")) for own in visits]
        took = command("compare", *tables, "-o", Path(folder, "change"))
    return Row(f"Compare {what}", ours, peer, "SimpleITK", "2×", commands=(took,))


def run():
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    imaging = data_folder() / "imaging"
    sarcoma = mrs.read_cohort(imaging / "sarcoma/more.csv")["STS_021"]
    yield row("a sarcoma's PET", mrs.load_case(sarcoma, ["pet", "truth"]), "pet")
    yield row("its PET and T1", mrs.load_case(sarcoma), "t1")
    glioma = mrs.load_case(mrs.read_cohort(imaging / "glioma/cohort.csv")["pat0006"])
    yield row("a glioma's FLAIR and T1, 240 × 240 × 155", glioma, "flair")
    body = mrs.phantoms.whole_body(lesions=[(30, 9), (20, 6), (15, 5)])
    yield row("a simulated whole-body PET", body, "pet")


if __name__ == "__main__":
    main(run)
