"""The search for what stands out in a case's evidence, and the facts by which each is judged."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from napari_mrs import Array, Voxels

from . import evidence
from .lesions import Core, Outline, Scene, cores, outline, plateau
from .morphology import exposed_shares, volume_ml
from .tissues import Tissue

_ENCLOSURE, _ENCLOSURE_ON_PET = 0.7, 0.55  # see `enclosure`
_AGREEING_SD = 1.5  # A channel agrees on a candidate if most of its core lies beyond this.
# How many times `core_ml` it takes on one channel alone to be a candidate, and to be a lesion.
_CANDIDATE_FACTOR, _LESION_FACTOR = 40, 400
_FAINT_SHARE, _FAINT_FACTOR = 0.6, 150  # of `core_sd` and `core_ml`, for a large, faint candidate
_MINOR_SHARE = 0.1  # of the strongest lesion, under which a weak candidate is not shown
_MOST_WEAK = 20  # candidates; nobody reads a longer list


@dataclass(frozen=True, eq=False)
class Candidate:
    """Something that stands out, and may be a lesion."""

    core: Core
    outline: Outline
    volume_ml: float
    corroborated: bool  # whether two channels agree on it
    strong: bool  # enough for a lesion, by that, by its strength or by the reference values
    truncated: Array  # (axes, 2 sides): shares of its surface at which the images end; 0 in a mask
    surface: float  # the share of its surface at which the tissue ends


def enclosure(voxels: Voxels) -> float:
    """The share of directions in which lesion must lie, for a voxel to be its core.

    On PET, necrosis is as cold as normal tissue, so shape is all there is to go by.
    """
    finding = np.array(voxels.channels)[evidence.roles(voxels.channels).finding]
    return _ENCLOSURE_ON_PET if {channel.kind for channel in finding} == {"pet"} else _ENCLOSURE


class Search:
    """One case's images, in which to look for candidates. The arrays have a value a row."""

    def __init__(
        self,
        voxels: Voxels,
        scanned: Array,
        body: Array,
        tissue: Tissue,
        scores: Array,
        core_sd: float,
        core_ml: float,
    ) -> None:
        roles = evidence.roles(voxels.channels)
        self.voxels, self._core_sd, self._core_ml = voxels, core_sd, core_ml
        self._body = voxels.image(body)
        # Within a mask nothing is physiological, and so nothing counts as cut off.
        self._view = voxels.image(scanned) if voxels.zones is None else None
        self._anatomy = [voxels.image(score, np.nan) for score in scores[roles.anatomical]]
        finding = np.flatnonzero(roles.finding) if roles.finding.sum() > 1 else ()
        self._agreeing = [voxels.image(scores[at] > _AGREEING_SD) for at in finding]
        self._unhealthy = voxels.image(tissue.z_scores(voxels).max(axis=0, initial=0) > core_sd)
        self._by_references = bool(tissue.in_place_of_mask(voxels))

    def look(self, total: Array) -> tuple[Scene, list[Candidate]]:
        """The candidates in some evidence, strongest first, and the scene that they lie in."""
        fine, body, spacing = self.voxels.image(total), self._body, self.voxels.spacing
        coarse, level, spread = evidence.blurred_range(fine, body, spacing)
        if self._by_references:  # The case's own range is that of fat and muscle.
            level, spread = 0, 1
        coarse = (coarse - level) / spread * body
        scaled = (fine - level) / spread * body
        scene = Scene(scaled, coarse, spread, self._anatomy, body, spacing, enclosure(self.voxels))
        found = cores(coarse, spacing, self._core_sd, self._core_ml * _CANDIDATE_FACTOR)
        if self._agreeing:  # Channels that agree can show a lesion too small for the blur.
            large = np.zeros_like(body)
            for core in found:
                large[core.box] |= core.region
            found = cores(np.maximum(coarse * large, fine), spacing, self._core_sd, self._core_ml)
        return scene, self._outlined(found, scene)

    def faint(self, scene: Scene) -> list[Candidate]:
        """What is large but too faint for a core. It is never a lesion, and rules out `normal`."""
        least_sd, least_ml = _FAINT_SHARE * self._core_sd, _FAINT_FACTOR * self._core_ml
        found = cores(scene.blurred, scene.spacing, least_sd, least_ml)
        return [replace(candidate, strong=False) for candidate in self._outlined(found, scene)]

    def _outlined(self, found: Iterable[Core], scene: Scene) -> list[Candidate]:
        candidates: list[Candidate] = []
        waiting = sorted(found, key=lambda core: core.strength_ml)
        while waiting:
            core = waiting.pop()
            corroborated = sum(_mostly(core, flags) for flags in self._agreeing) > 1
            strong = corroborated or _mostly(core, self._unhealthy)
            strong |= core.strength_ml >= _LESION_FACTOR * self._core_ml
            if not strong and _is_minor(core, candidates):
                continue
            if grown := outline(core, scene):
                if strong and (rest := plateau(core, grown, scene)):
                    waiting.append(rest)
                size_ml = volume_ml(grown.inside, scene.spacing)
                exposure = self._exposure(grown.inside, core, scene.spacing)
                candidates.append(Candidate(core, grown, size_ml, corroborated, strong, *exposure))
        return candidates

    def _exposure(self, inside: Array, core: Core, spacing: Array) -> tuple[Array, float]:
        """`Candidate.truncated` and `Candidate.surface`."""
        sides = np.array(self._body.shape)[:, None] > 1  # A single slice is not cut off.
        surface = sides * exposed_shares(inside, self._body[core.box], spacing)
        if self._view is None:
            return np.zeros_like(surface), surface.sum()
        return sides * exposed_shares(inside, self._view[core.box], spacing), surface.sum()


def _mostly(core: Core, flags: Array) -> bool:
    return bool(flags[core.box][core.seed].mean() > 0.5)


def _is_minor(core: Core, stronger: list[Candidate]) -> bool:
    """Whether a weak core would only clutter the map, beside those already found."""
    whole = (c.core.strength_ml for c in stronger if c.strong and not c.truncated.any())
    weak = sum(not candidate.strong for candidate in stronger)
    return core.strength_ml < _MINOR_SHARE * next(whole, 0) or weak >= _MOST_WEAK
