"""Where Siemens puts a scan, as RDA, DICOM and twix all state it, and the protocol that they carry.

A header gives the excited box (the VOI) up to three times: in its own fields, as the image plane of
a single voxel, and in the protocol.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from napari_mrs.data import Array

from .files import Fields
from .positions import (
    LPS_TO_RAS,
    SAME_MM,
    Source,
    aligned,
    check_same_box,
    check_same_centre,
    check_same_shape,
    from_lps,
    middle,
    plane_axes,
)
from .sequence import localisation

PATIENT_AXES = ("Sag", "Cor", "Tra")
PROTOCOL_VOI = Source.named("the protocol's sVoI")
_ASSIGNMENT = re.compile(
    rb"\n((?:sSpecPara\.sVoI|alTE|lScanRegionPos|tSequenceFileName|sRXSPEC\.alDwellTime)[^\s=]*)"
    rb"[ \t]*=[ \t]*([^\s#]*)"
)


@dataclass(frozen=True, eq=False)
class Plane:
    """The image plane, in LPS."""

    source: Source
    orientation: Array  # along a row, then down a column
    spacing: Array
    position: Array

    @classmethod
    def of(
        cls,
        source: Source,
        orientation: Array | None,
        spacing: Array | None,
        position: Array | None,
    ) -> "Plane | None":
        if orientation is None or spacing is None or position is None:
            return None
        return cls(source, orientation, spacing, position)

    def affine(self, slices: int = 1, at_corner: bool = True) -> Array | None:
        """Before XA, the position is the first slice's outer corner, not a voxel's centre."""
        axes = plane_axes(self.orientation)
        # Slices run along the scanner's normal, whose largest component is positive.
        if slices > 1 and axes[2, np.abs(axes[2]).argmax()] < 0:
            axes[2] *= -1
        first = self.position + at_corner * self.spacing[:2] / 2 @ axes[:2]
        return from_lps(axes, self.spacing, first)


@dataclass(frozen=True, eq=False)
class Voi:
    """The excited box, in LPS."""

    centre: Array | None
    size: Array | None  # along the readout, the phase and the normal
    normal: Array | None
    turn: float | None  # about the normal, in radians

    def box(self, orientation: Array | None = None, is_grid: bool = False) -> Array | None:
        """`orientation` is that of the image plane."""
        if self.centre is None or (size := self.size) is None:
            return None
        normal = self.normal if self.normal is not None and self.normal.any() else None
        if orientation is not None:
            axes = plane_axes(orientation)
            # A turn of 0 may stand for none stated. The box then lies along the plane.
            if normal is None or (not self.turn and abs(normal @ axes[2]) > 0.999):
                rows_are_phase = is_grid and np.abs(axes[2]).argmax() != 2
                return from_lps(axes[[1, 0, 2]] if rows_are_phase else axes, size, self.centre)
        if normal is None:
            return None
        return from_lps(_gradient_axes(normal, self.turn or 0), size, self.centre)


def _gradient_axes(normal: Array, turn: float) -> Array:
    """Readout, phase and normal. The turn counts from a phase that depends on the nearest plane."""
    sag, cor, tra = normal
    sizes = np.abs(normal).round(5)
    transverse, coronal, sagittal = (0, tra, -cor), (cor, -sag, 0), (-cor, sag, 0)
    phase = np.array([transverse, coronal, sagittal][sizes[::-1].argmax()])
    phase = np.cos(turn) * phase - np.sin(turn) * np.cross(normal, phase)
    phase /= np.linalg.norm(phase)
    return np.array([np.cross(normal, phase), phase, normal])


def voxel(
    plane: Plane | None, source: Source, box: Array | None, at_corner: bool, any_order: bool = False
) -> Array | None:
    """A single voxel's affine, from the plane and from the excited box that `source` gives."""
    if plane is None or (given := plane.affine(at_corner=at_corner)) is None:
        return box
    if box is None:
        return given
    other = plane.affine(at_corner=not at_corner)
    if not plane.position.any():  # Converters leave it at zero.
        given[:3, 3] = middle(box)
    elif other is not None and np.linalg.norm(middle(other) - middle(box)) < SAME_MM:
        given = other
    check_same_box({source: box, plane.source: given}, any_order)
    return aligned(box, given)


class Protocol:
    """The operator's settings. They leave out every value that is zero."""

    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self.sequence_file = fields.text("tSequenceFileName")
        # Motion correction moves the box with the head, and a FID sequence excites none.
        self._keeps_to_plan = not re.search("moco|nav|fid", self.sequence_file.lower())
        self._echoes = [fields.optional(f"alTE[{echo}]", 1e-6) for echo in range(3)]
        # The protocol counts from the isocentre, and images from the table's first position.
        self.table_ras = self._vector("lScanRegionPos{}") * LPS_TO_RAS
        centre = self._vector("sSpecPara.sVoI.sPosition.d{}")
        size = fields.vector("sSpecPara.sVoI.d{}", ("ReadoutFOV", "PhaseFOV", "Thickness"))
        self._voi = Voi(
            centre if centre.any() or size is not None else None,
            size,
            self._vector("sSpecPara.sVoI.sNormal.d{}"),
            fields.optional("sSpecPara.sVoI.dInPlaneRot"),
        )

    @staticmethod
    @lru_cache(maxsize=1)  # The files of a series repeat it.
    def within(raw: bytes) -> "Protocol":
        """The protocol in the bytes of a private DICOM element. It is empty if they hold none."""
        pairs = _ASSIGNMENT.findall(raw.partition(b"### ASCCONV BEGIN")[2])
        texts = ((key.decode("latin-1"), value.decode("latin-1")) for key, value in reversed(pairs))
        return Protocol(Fields.from_pairs(texts))

    def _vector(self, pattern: str) -> Array:
        return np.array([self._fields.optional(pattern.format(axis)) or 0 for axis in PATIENT_AXES])

    @property
    def summed_echo_time(self) -> float | None:
        """Deelchand's semi-LASER lists three echoes, of which headers give only the first."""
        is_his = "dkd" in self.sequence_file and localisation(self.sequence_file) == "slaser"
        return sum(filter(None, self._echoes)) or None if is_his else None

    def echo_times(self, found: dict[str, float | None]) -> dict[str, float | None]:
        """The echo times that were `found` in the header, with the protocol's own."""
        if self.summed_echo_time:
            return {"the protocol's alTE": self.summed_echo_time}
        return found if any(self._echoes[1:]) else found | {"the protocol's alTE": self._echoes[0]}

    def dwells(self, name: str, found: float | None, is_grid: bool) -> dict[str, float | None]:
        """The header's dwell time, with the protocol's, which may count twice as many points."""
        own = self._fields.optional("sRXSPEC.alDwellTime[0]", 1e-9)
        if is_grid or not (own and found):  # Fast grids sample space within each dwell.
            return {name: found}
        return {name: found, "the protocol's alDwellTime": own if found < 1.5 * own else 2 * own}

    def box(self, orientation: Array | None, is_grid: bool) -> Array | None:
        """None unless the sequence is known to excite one, since others keep a stale box."""
        box = self._voi.box(orientation, is_grid) if localisation(self.sequence_file) else None
        if box is not None:
            box[:3, 3] += self.table_ras
        return box

    def check_centre(self, name: str, centre_ras: Array) -> None:
        """Refuse a place that is not the planned one."""
        if self._voi.centre is None or not self._keeps_to_plan:
            return
        planned = self._voi.centre * LPS_TO_RAS
        # Versions differ in whether their fields count the table's move.
        if np.linalg.norm(planned - centre_ras) > SAME_MM:
            check_same_centre({name: centre_ras, PROTOCOL_VOI.position: planned + self.table_ras})

    def check(
        self,
        source: Source,
        box: Array,
        orientation: Array | None,
        is_grid: bool,
        any_order: bool = False,
    ) -> None:
        self.check_centre(source.position, middle(box))
        if self._keeps_to_plan and not is_grid and (own := self._voi.box(orientation)) is not None:
            check_same_shape({source: box, PROTOCOL_VOI: own}, any_order)
