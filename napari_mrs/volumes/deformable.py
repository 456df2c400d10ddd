"""Deformable registration: a B-spline that maximises mutual information, through SimpleITK."""

from typing import Any, NamedTuple

import numpy as np
import SimpleITK as sitk

from napari_mrs.data import Array, Grid
from napari_mrs.errors import InputError
from napari_mrs.progress import checkpoint

from .resampling import resample
from .rigid import extent_of, frame_of, windowed

_VOXELS_ACROSS = 100  # at the finest level, at most
_FEWEST_VOXELS = 6000  # at the coarsest, or mutual information has too few samples
_SAMPLES = 12_000
_SEED = 1
_LEAST_GAIN = 1.25


def carry(
    labels: Array,
    grid: Grid,
    moving: Array,
    moving_grid: Grid,
    fixed: Array,
    fixed_grid: Grid,
    detail_mm: float,
) -> Array:
    """Labels that belong to the moving image, on the fixed grid."""
    pair = _Pair(moving, moving_grid, fixed, fixed_grid)
    transform, information = pair.match(detail_mm)
    # A spline makes any two images somewhat alike, so the match must beat one to a flipped image.
    try:
        chance = _Pair(moving, moving_grid, fixed[::-1, ::-1], fixed_grid).match(detail_mm)[1]
    except InputError:
        chance = 0
    if information < _LEAST_GAIN * chance:
        raise InputError("the images have too few features in common to be registered")
    return pair.carried(labels, grid, transform)


class _Level(NamedTuple):
    fixed: sitk.Image
    fixed_known: sitk.Image
    moving: sitk.Image
    moving_known: sitk.Image


class _Pair:
    """Two images to register, where the fixed one is not NaN. One fixed slice keeps it in plane."""

    def __init__(self, moving: Array, moving_grid: Grid, fixed: Array, fixed_grid: Grid) -> None:
        self.axes, across = extent_of(fixed_grid)
        # ITK gets coordinates about the fixed image's centre, in units of its radius. A step in an
        # angle then moves points as far as a step in a shift, so the optimiser favours neither.
        self.radius_mm = across / 2
        self.frame_to_ras = frame_of(fixed_grid) * [*[self.radius_mm] * 3, 1]
        self.canvas = self._image(np.zeros(fixed_grid.shape, np.uint8), fixed_grid)
        finest = max(across / _VOXELS_ACROSS, fixed_grid.spacing.min())
        coarsest = max(across / _FEWEST_VOXELS ** (1 / self.axes), finest)
        self.levels = [
            _Level(*self._coarse(fixed, fixed_grid, mm), *self._coarse(moving, moving_grid, mm))
            for mm in np.geomspace(coarsest, finest, 3).tolist()
        ]

    def match(self, detail_mm: float) -> tuple[sitk.Transform, float]:
        """A rigid, an affine and then a B-spline transform, and the information that they reach."""
        turn: Any = sitk.Euler3DTransform() if self.axes == 3 else sitk.Euler2DTransform()
        for level in self.levels[:-1]:
            _optimise(turn, level)
        affine = sitk.AffineTransform(turn.GetMatrix(), turn.GetTranslation())
        for level in self.levels[1:]:
            _optimise(affine, level)
        lengths = np.multiply(self.canvas.GetSize(), self.canvas.GetSpacing())
        mesh = np.clip(np.round(lengths * self.radius_mm / detail_mm), 1, 12).astype(int).tolist()
        spline = sitk.BSplineTransformInitializer(self.canvas, mesh)
        information = _optimise(spline, self.levels[-1], after=affine)
        return sitk.CompositeTransform([affine, spline]), information

    def carried(self, labels: Array, grid: Grid, transform: sitk.Transform) -> Array:
        image = sitk.Resample(
            self._image(labels, grid), self.canvas, transform, sitk.sitkNearestNeighbor
        )
        return np.atleast_3d(sitk.GetArrayFromImage(image).T)

    def _image(self, array: Array, grid: Grid) -> sitk.Image:
        image = sitk.GetImageFromArray(array.T if self.axes == 3 else array.T[0])
        placed = np.linalg.solve(self.frame_to_ras, grid.voxel_to_ras)[: self.axes]
        spacing = np.linalg.norm(steps := placed[:, : self.axes], axis=0)
        image.SetSpacing(spacing.tolist())
        image.SetDirection((steps / spacing).ravel().tolist())
        image.SetOrigin(placed[:, 3].tolist())
        return image

    def _coarse(self, array: Array, grid: Grid, voxel_mm: float) -> tuple[sitk.Image, sitk.Image]:
        """The image with voxels no smaller than that, and where it has data."""
        sizes = np.clip(voxel_mm, grid.spacing, grid.spacing * grid.shape / 8)
        shape = np.minimum(np.round(grid.spacing * grid.shape / sizes), grid.shape).astype(int)
        to_fine = np.diag([*(grid.shape / shape), 1])
        to_fine[:3, 3] = (grid.shape / shape - 1) / 2
        coarse = Grid(tuple(shape.tolist()), grid.voxel_to_ras @ to_fine)
        values, known = windowed(resample(array, grid, coarse))
        return self._image(values, coarse), self._image(known.view(np.uint8), coarse)


def _method(transform: Any, level: _Level) -> Any:
    method = sitk.ImageRegistrationMethod()
    method.SetNumberOfWorkUnits(1)  # Threads would sum in another order on each run.
    voxels = np.count_nonzero(sitk.GetArrayViewFromImage(level.fixed_known))
    method.SetMetricAsMattesMutualInformation(int(np.clip(np.sqrt(voxels) / 4, 10, 24)))
    method.SetMetricFixedMask(level.fixed_known)
    method.SetMetricMovingMask(level.moving_known)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(_SAMPLES / voxels, 1), _SEED)
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetInitialTransform(transform, inPlace=True)
    return method


def _optimise(transform: Any, level: _Level, after: Any = None) -> float:
    """Improve a linear transform in place, or a B-spline that comes before the linear `after`."""
    method = _method(transform, level)
    if after is None:
        step = min(level.fixed.GetSpacing())
        method.SetOptimizerAsRegularStepGradientDescent(step, step / 40, 100, 0.7, 1e-12)
    else:
        # Control points that move under 0.4 of their spacing cannot fold (Choi and Lee 2000).
        most = 0.4 * min(transform.GetCoefficientImages()[0].GetSpacing())
        method.SetMovingInitialTransform(after)
        method.SetOptimizerAsLBFGSB(1e-8, 20, 5, 40, lowerBound=-most, upperBound=most)

    # ITK would swallow an exception raised inside it.
    stops: list[BaseException] = []

    def report() -> None:
        try:
            checkpoint("Registering")
        except BaseException as stop:
            stops.append(stop)
            method.StopRegistration()

    method.AddCommand(sitk.sitkIterationEvent, report)
    try:
        method.Execute(level.fixed, level.moving)
    except RuntimeError:
        stops.append(InputError("the images overlap too little to be registered"))
    method.RemoveAllCommands()
    if stops:
        raise stops[0]
    return -method.GetMetricValue()
