"""GE P-files, through spec2nii."""

import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_mrs.data import Spectra
from napari_mrs.errors import InputError

from ..stated import Stated
from .dimensions import sorted_by_sequence
from .files import head
from .nifti_mrs import from_spec2nii, quietly
from .positions import localised
from .scan import check_length, check_points

SELECT_KEYS = ("scan",)
_SIGNAL_OFFSET_OF_REVISION_9 = 61464  # Later revisions state theirs.
_WAY_IN = "export it as DICOM, or convert it to NIfTI-MRS or jMRUI text"


def recognises(path: Path) -> bool:
    start = head(path, 256)
    if path.suffix != ".7" and b"GE_MED_NMR" not in start:
        return False
    return len(start) > 4 and any(
        5 <= struct.unpack_from(f"{end}f", start)[0] < 100 for end in "<>"
    )


def read(path: Path, stated: Stated) -> Spectra:
    from spec2nii.GE import ge_pfile
    from spec2nii.GE.ge_read_pfile import UnknownPfile

    with quietly():
        pfile = _with_header(path)
        try:
            _check_whole(path, pfile)
            pfile.map_data()
            convert = ge_pfile._process_svs_pfile if pfile.is_svs else ge_pfile._process_mrsi_pfile
            images, suffixes = convert(pfile)
            # spec2nii takes any nucleus that it does not know for 1H.
            more = {"MagneticFieldStrength": pfile.hdr.rhe_magstrength, "ResonantNucleus": None}
            scan = from_spec2nii(images, suffixes, stated, **more)
        except (UnknownPfile, ge_pfile.UnsupportedPulseSequenceError):
            raise InputError(f"a GE P-file of a sequence that is not known; {_WAY_IN}") from None
    if pfile.is_svs:  # The editing sequences also run with their pulses off.
        return sorted_by_sequence(scan, [scan.header.get("SequenceName")], "may be one condition")
    # spec2nii warns that its grids may be turned or transposed, so they get no position.
    return replace(scan, affine=None, excited=localised(ge_pfile._calculate_affine(pfile)))


def _with_header(path: Path) -> Any:
    """spec2nii's reader with no signal read yet. Its constructor fails before revision 12."""
    from spec2nii.GE.ge_read_pfile import Pfile

    pfile = Pfile.__new__(Pfile)
    pfile.file_name = str(path)
    try:
        pfile.read_header()
    except Exception:
        raise InputError(f"a GE P-file of a revision that is not known; {_WAY_IN}") from None
    if pfile.version < 9:
        raise InputError(f"a GE P-file of revision {pfile.version:g} is too old; {_WAY_IN}")
    if pfile.version == 9:
        pfile.hdr.rhr_rdb_hdr_off_data = _SIGNAL_OFFSET_OF_REVISION_9
    return pfile


def _check_whole(path: Path, pfile: Any) -> None:
    header, size = pfile.hdr, path.stat().st_size
    expected = max(header.rhr_rdb_hdr_off_data + header.rhr_rh_raw_pass_size, len(bytes(header)))
    if size < expected:
        check_length(size, expected, "bytes")
    layout = pfile.get_mapper(str(path), header, pfile.version, pfile.endian)
    shape = layout.get_num_voxels_in_vol, layout.get_num_coils, header.rhr_rh_frame_size
    check_points(*shape)
    if shape[0] * shape[1] * shape[2] * 2 * max(header.rhr_rh_point_size, 2) > size:
        raise InputError("the header gives more voxels, coils and points than the file holds")
