"""Where voxels lie in the patient, and an image or label image on such a grid."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple, Self
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_mrs.errors import InputError

from .channel import Direction

Array = NDArray[Any]

LESION_A_VALUE = "lesion_a_value"  # in an outline's header: its values keep lesions apart
STRUCTURES = "structures"  # in a header: it was drawn from segments or contours, and is no scan


def checked_affine(affine: ArrayLike | None) -> Array | None:
    """Return `affine` as floats, refusing one that could not place voxels."""
    if affine is None:
        return None
    matrix = np.array(affine, dtype=float)
    if matrix.shape != (4, 4):
        raise InputError(f"an affine must be 4 × 4; got shape {matrix.shape}")
    if not np.isfinite(matrix).all() or abs(np.linalg.det(matrix[:3, :3])) < 1e-12:
        raise InputError("the affine is singular or not finite, so voxels have no position")
    return matrix


@dataclass(frozen=True, eq=False)
class Grid:
    """A block of voxels. `affine` maps indices to RAS mm, or is None if there is no position."""

    shape: tuple[int, ...]
    affine: Array | None = None

    @property
    def voxel_to_ras(self) -> Array:
        """The affine, for work that cannot do without one."""
        if self.affine is None:
            raise InputError("this scan has no position, so it cannot be matched to another grid")
        return self.affine

    @property
    def spacing(self) -> Array:
        """Voxel size in mm along each array axis; ones where there is no position."""
        return np.ones(3) if self.affine is None else np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return float(abs(np.linalg.det(self.voxel_to_ras[:3, :3]))) / 1000

    @property
    def corners(self) -> Array:
        """The eight outer corners in RAS mm."""
        return self.to_ras(list(product(*[(-0.5, size - 0.5) for size in self.shape])))

    def to_ras(self, indices: ArrayLike) -> Array:
        """Positions in mm of voxel indices (..., 3)."""
        return np.asarray(indices) @ self.voxel_to_ras[:3, :3].T + self.voxel_to_ras[:3, 3]

    def to_indices(self, ras: ArrayLike) -> Array:
        """Fractional voxel indices of positions (..., 3) in mm."""
        ras_to_voxel = np.linalg.inv(self.voxel_to_ras)
        return np.asarray(ras) @ ras_to_voxel[:3, :3].T + ras_to_voxel[:3, 3]

    def voxel_at(self, ras: ArrayLike) -> tuple[int, ...] | None:
        """The voxel that holds a point in RAS mm, or None if the point is outside the grid."""
        index = np.floor(self.to_indices(ras) + 0.5)
        is_inside = ((index >= 0) & (index < self.shape)).all()
        return tuple(index.astype(int).tolist()) if is_inside else None

    def matches(self, other: "Grid") -> bool:
        """Whether both hold the same voxels in the same order, up to a header's rounding."""
        if self.shape != other.shape or self.affine is None or other.affine is None:
            return self.shape == other.shape and self.affine is other.affine
        return bool(np.abs(self.corners - other.corners).max() < 0.01 * self.spacing.min())

    def cropped(self, box: tuple[slice, ...]) -> Self:
        """The grid of `array[box]`."""
        kept = [range(size)[part] for size, part in zip(self.shape, box, strict=True)]
        shape = tuple(len(indices) for indices in kept)
        if self.affine is None:
            return type(self)(shape)
        return self._rescaled(shape, [k.step for k in kept], [k.start for k in kept])

    def with_spacing(self, spacing_mm: float) -> Self:
        """A grid of cubic voxels over the same block, along the same axes."""
        step = spacing_mm / self.spacing
        shape = np.maximum(np.round(self.shape / step), 1).astype(int)
        start = (np.array(self.shape) - 1 - step * (shape - 1)) / 2
        return self._rescaled(tuple(shape.tolist()), step, start)

    def binned(self, steps: tuple[int, ...]) -> Self:
        """The grid of blocks of that many voxels. The last along an axis may reach beyond."""
        shape = tuple(-(-size // step) for size, step in zip(self.shape, steps, strict=True))
        if self.affine is None:
            return type(self)(shape)
        return self._rescaled(shape, steps, (np.array(steps) - 1) / 2)

    def _rescaled(self, shape: tuple[int, ...], step: ArrayLike, start: ArrayLike) -> Self:
        new_to_old = np.diag(np.append(step, 1.0))
        new_to_old[:3, 3] = start
        return type(self)(shape, self.voxel_to_ras @ new_to_old)

    def __repr__(self) -> str:
        shape = " × ".join(map(str, self.shape))
        if self.affine is None:
            return f"{shape} voxels with no position"
        return f"{shape} voxels of {' × '.join(f'{size:.3g}' for size in self.spacing)} mm"


class Identity(NamedTuple):
    """DICOM identifiers as hashes, or None if unknown. Python salts the first two.

    The frame of reference is a checksum that a result stores. Its 16 bits tell two examinations
    apart, but cannot pick one out of a hospital's archive.
    """

    patient: int | None = None
    study: int | None = None
    frame_of_reference: int | None = None

    @classmethod
    def of(cls, *identifiers: str) -> Self:
        texts = (text.strip("\0 ").casefold() for text in identifiers)
        hashes = hash, hash, lambda text: crc32(text.encode(errors="replace")) % 2**16
        return cls(*(hashed(text) or None for hashed, text in zip(hashes, texts, strict=False)))

    def differences(self, other: Self) -> list[str]:
        """The identifiers that both state, and differently."""
        pairs = zip(("patient ID", "study", "frame of reference"), self, other, strict=True)
        return [name for name, ours, theirs in pairs if ours and theirs and ours != theirs]


@dataclass(frozen=True, eq=False, repr=False)
class Volume:
    """An (x, y, z) array, perhaps with a fourth axis of b-values or times. NaN means no data.

    With `classes` it is an annotation: value k is ``classes[k - 1]`` and 0 is unlabelled.
    A label image without them is an outline, where 0 is normal tissue.
    """

    array: Array
    affine: Array | None  #: from voxel indices to RAS mm, or None if there is no position
    _: KW_ONLY
    unit: str | None = None
    direction: Direction | None = None  #: which way tumour departs from normal tissue
    b_values: tuple[float, ...] = ()  #: in s/mm², along the fourth axis
    times: tuple[float, ...] = ()  #: in s, along the fourth axis
    classes: tuple[str, ...] = ()
    #: The acquisition (modality, tracer, repetition_time in s, flip_deg, ...), and never identity.
    header: Mapping[str, Any] = field(default_factory=dict)
    simulated: bool = False
    name: str = "volume"
    #: Hashes of its DICOM identifiers. They are never saved.
    identity: Identity = field(default=Identity(), compare=False)

    def __post_init__(self) -> None:
        array = np.asarray(self.array)
        if not 2 <= array.ndim <= 4 or array.dtype.kind not in "biuf":
            raise InputError(
                f"an image must be real with 2 to 4 axes; got {array.dtype} of shape {array.shape}"
            )
        object.__setattr__(self, "array", np.atleast_3d(array))
        object.__setattr__(self, "affine", checked_affine(self.affine))

    @property
    def grid(self) -> Grid:
        return Grid(self.array.shape[:3], self.affine)

    def at_b_value(self, b: float) -> Self:
        """One image of a diffusion series, named as ``b800``. Repeats are averaged."""
        if not (frames := [at for at, own in enumerate(self.b_values) if round(own) == round(b)]):
            known = ", ".join(f"{own:g}" for own in dict.fromkeys(self.b_values)) or "none"
            raise InputError(f"{self.name} has no image at b = {b:g}; its b-values are {known}")
        array = self.array.reshape(*self.grid.shape, -1)[..., frames].mean(-1, dtype=np.float32)
        return replace(self, array=array, b_values=(), times=(), name=f"b{round(b)}")

    def __repr__(self) -> str:
        parts = [repr(self.grid), *(f"{size} frames" for size in self.array.shape[3:])]
        parts += [self.unit] if self.unit else []
        parts += [f"classes {', '.join(self.classes)}"] if self.classes else []
        return f"<Volume {self.name}: {', '.join(parts)}>"
