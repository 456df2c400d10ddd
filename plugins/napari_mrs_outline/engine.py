"""The engine: a first outline from the box, which clicks then bend."""

import numpy as np
from scipy import ndimage
from scipy.special import expit

from napari_mrs import Array, Crop, OutlineEngine


class Contrast(OutlineEngine):
    """Learns what sets the lesion apart from the tissue about it, on this case alone."""

    name = "contrast"

    def __init__(self, crop: Crop) -> None:
        super().__init__(crop)
        self.at = np.indices(crop.mask.shape, dtype=np.float32)
        self.images = np.stack([_standard(image) for image in crop.images])
        if crop.start is not None:
            self.radius = float(np.cbrt(crop.start.sum() / 4.19))
            self.score = 6 * blurred(crop.start, 1) - 3
            return
        seed = np.zeros(3) if crop.seed is None else crop.seed
        low, high = (seed - 6, seed + 6) if crop.box is None else crop.box
        half = (high - low) / 2
        self.radius = float(np.exp(np.log(half[half > 0]).mean()))
        half = np.where(half > 0, half, 1.2 * self.radius)
        offsets = (self.at.T - (low + high) / 2) / half
        depth = 1 - np.linalg.norm(offsets, axis=-1).T
        self.score = 3 * depth
        for _ in range(4):
            lesion = (self.score > 0) & crop.mask
            near = blurred(lesion, self.radius / 2)
            ratio = self._likelihood(lesion) - self._likelihood(~lesion & crop.mask & (near > 0.03))
            evidence = blurred(np.where(crop.mask, np.clip(ratio, -3, 3), -3), self.radius / 10)
            self.score = np.clip(evidence + 2 * depth + 2 * near - 0.8, -3, 3)

    def _likelihood(self, region: Array) -> Array:
        rows = self.images.reshape(len(self.images), -1)
        if region.sum() < 2:
            return np.zeros(region.shape)
        sample = rows[:, region.ravel()]
        covariance = np.cov(sample) + 0.01 * np.eye(len(rows))
        apart = rows - sample.mean(axis=1, keepdims=True)
        squares = (np.linalg.inv(covariance) @ apart * apart).sum(axis=0)
        return -0.5 * (squares + np.linalg.slogdet(covariance)[1]).reshape(region.shape)

    def predict(self, inside: Array, outside: Array) -> Array:
        clicks = np.vstack([inside, outside])
        if not len(clicks):
            return expit(self.score)
        voxels = np.clip(np.rint(clicks), 0, np.subtract(self.score.shape, 1)).astype(int)
        features = np.concatenate([self.at / (0.4 * self.radius), self.images / 1.5])
        bumps = np.stack(
            [np.exp(-0.5 * ((features.T - features[:, *v]) ** 2).sum(axis=-1).T) for v in voxels]
        )
        signs = np.repeat([1, -1], [len(inside), len(outside)])
        wanted = signs * np.maximum(2 - signs * self.score[*voxels.T], 0)
        weights = np.linalg.solve(bumps[:, *voxels.T] + 0.05 * np.eye(len(clicks)), wanted)
        return expit(self.score + np.tensordot(weights, bumps, 1))


def _standard(image: Array) -> Array:
    seen = image[np.isfinite(image)]
    if not seen.size:
        return np.zeros_like(image)
    return np.nan_to_num((image - seen.mean()) / (seen.std() or 1))


def blurred(image: Array, sigma: float) -> Array:
    return ndimage.gaussian_filter(image.astype(np.float32), sigma)
