"""Finding the connected lesions in a label image."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from napari_mrs.data import Array, Grid

from .lesion_kernels import components, for_size

MIXED = "mixed"  # the class of a lesion that has several


@dataclass(frozen=True, eq=False, repr=False)
class Lesions:
    """The lesions of an outline, numbered from 1 as the rows of its table are.

    They are lists of voxels, so that work on them grows with the lesions and not with the image.
    """

    grid: Grid
    indices: Array  #: (voxels, 3), lesion after lesion
    bounds: Array  #: Lesion n has the rows from `bounds[n - 1]` to `bounds[n]`.
    classes: tuple[str, ...]  #: those that count as lesion
    class_of: Array  #: for each voxel, an index into `classes`

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def voxels(self, number: int) -> tuple[Array, ...]:
        """One lesion, as an index into any array on `grid`."""
        if not 1 <= number <= len(self):
            raise IndexError(f"the lesions are numbered from 1 to {len(self)}; got {number}")
        return tuple(self.indices[self.bounds[number - 1] : self.bounds[number]].T)

    def number_at(self, voxel: tuple[int, ...]) -> int:
        """The lesion that holds a voxel, or 0."""
        return int(self.numbers[(self.indices == voxel).all(axis=1)].sum())

    def numbered(self) -> Array:
        """An image on `grid` of each voxel's lesion, with 0 elsewhere."""
        image = np.zeros(self.grid.shape, np.min_scalar_type(len(self)), order="F")
        image[*self.indices.T] = self.numbers
        return image

    @cached_property
    def numbers(self) -> Array:
        """The lesion of each row of `indices`."""
        return np.repeat(np.arange(1, len(self) + 1), np.diff(self.bounds))

    @cached_property
    def class_counts(self) -> Array:
        """How many voxels each lesion has of each class, as (lesions, classes)."""
        shape = len(self), len(self.classes)
        pairs = (self.numbers - 1) * shape[1] + self.class_of
        return np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)

    @property
    def voxel_ml(self) -> float:
        return np.nan if self.grid.affine is None else self.grid.voxel_ml

    @property
    def class_names(self) -> list[str]:
        present = (self.class_counts > 0).tolist()
        return [self.classes[has.index(True)] if sum(has) == 1 else MIXED for has in present]

    def __repr__(self) -> str:
        return f"<Lesions: {len(self)} in {self.grid}>"


def voxels_above(labels: Array, floor: int) -> tuple[Array, Array]:
    """The indices (voxels, 3) and values of the voxels above `floor`, in the order of memory."""
    axes = _slowest_first(labels)
    planes = labels.transpose(axes)
    # NaN, which means no data, would hide the rest of its plane.
    used = np.flatnonzero(~(planes.max(axis=(1, 2)) <= floor))
    found = [np.flatnonzero(planes[at] > floor) for at in used]
    in_plane = np.concatenate([np.empty(0, np.int32), *found], dtype=np.int32)
    indices = np.empty((3, len(in_plane)), np.int32)
    indices[axes[0]] = np.repeat(used, [*map(len, found)])
    indices[axes[1]], indices[axes[2]] = np.divmod(in_plane, planes.shape[2])
    return indices.T, values_at(labels, indices.T)


def values_at(image: Array, indices: Array) -> Array:
    """`image[*indices.T]`, several times as fast."""
    if not image.flags.forc:
        return image[*indices.T]
    i, j, k = (np.int64(stride // image.itemsize) for stride in image.strides)
    flat: Array = indices[:, 0] * i + indices[:, 1] * j + indices[:, 2] * k
    return image.ravel("K").take(flat)


def _slowest_first(array: Array) -> list[int]:
    return sorted(range(3), key=lambda axis: -abs(array.strides[axis]))


def connected(indices: Array, kinds: Array, like: Array, grid: Grid) -> tuple[Array, Array]:
    """The order that puts voxels lesion after lesion, largest first, and the `bounds` in it.

    `indices` are in the order of the memory of `like`. Voxels of one kind are connected if they
    share a face, an edge or a corner. Lesions of one size go by their position in the patient.
    """
    if not len(indices):
        return np.empty(0, np.intp), np.zeros(1, np.intp)
    # With a voxel to spare after each row and plane, the next one is no neighbour.
    axes = _slowest_first(like)
    rows, columns = (np.int64(size + 1) for size in like.transpose(axes).shape[1:])
    flat = (indices[:, axes[0]] * rows + indices[:, axes[1]]) * columns + indices[:, axes[2]]
    steps: Array = np.array(list(product((-1, 0, 1), repeat=3))) @ (rows * columns, columns, 1)
    joined = for_size(components, len(flat))
    component = joined(flat, kinds.astype(np.int64), np.unique(steps[steps > 0]))
    sizes = np.bincount(component)
    centres = np.column_stack([np.bincount(component, column) / sizes for column in indices.T])
    places = centres if grid.affine is None else grid.to_ras(centres).round(3)
    ranked = np.lexsort((*places.T, -sizes))
    ranks = np.argsort(ranked).astype(np.min_scalar_type(len(sizes)))
    return np.argsort(ranks[component], kind="stable"), np.append(0, sizes[ranked].cumsum())


def lesions(mask: Array) -> tuple[Array, int]:
    """Number the connected components of `mask` from 1, largest first, and count them.

    Voxels that share a face, an edge or a corner are connected.
    """
    from scipy import ndimage

    numbered = np.zeros_like(mask, dtype=np.int32)
    if not mask.any():
        return numbered, 0
    box = bounding_box(mask)
    inside = np.ascontiguousarray(mask[box], dtype=bool)
    components, count = ndimage.label(inside, np.ones((3,) * mask.ndim))
    found = components[inside]
    rank = np.zeros(count + 1, dtype=np.int32)
    rank[1 + np.argsort(-np.bincount(found)[1:], kind="stable")] = np.arange(1, count + 1)
    numbered[box][inside] = rank[found]
    return numbered, count


def seeded_components(
    mask: Array, seeds: Array | tuple[Array, ...], *, diagonal: bool = False, largest: bool = False
) -> Array:
    """The connected components of `mask` that hold a seed, and if asked for, the largest too.

    `seeds` is an index into `mask`. Voxels connect by a face, or if `diagonal` also by a corner.
    """
    from scipy import ndimage

    numbered, count = ndimage.label(mask, np.ones((3, 3, 3)) if diagonal else None)
    if largest and count < 2:
        return mask
    kept = np.zeros(count + 1, dtype=bool)
    kept[numbered[seeds]] = True
    if largest:
        kept[np.bincount(numbered[mask]).argmax()] = True
    kept[0] = False
    return kept[numbered]


def bounding_box(mask: Array, margin: Array | int = 0) -> tuple[slice, ...]:
    """The slices that hold all of a mask that is not empty, and `margin` voxels about it."""
    axes = set(range(mask.ndim))
    used = (np.flatnonzero(mask.any(axis=tuple(axes - {axis}))) for axis in range(mask.ndim))
    return widened(tuple(slice(own[0], own[-1] + 1) for own in used), margin)


def widened(box: tuple[slice, ...], margin: Array | int) -> tuple[slice, ...]:
    """The slices with `margin` more voxels on each side, as far as an array has them."""
    margins = zip(box, np.broadcast_to(margin, len(box)), strict=True)
    return tuple(slice(max(own.start - extra, 0), own.stop + extra) for own, extra in margins)
