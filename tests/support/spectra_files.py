"""Scanner files written from their specifications, around a known signal and a known patient."""

import ctypes
import json
import struct

import nibabel as nib
import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian
from scipy.spatial.transform import Rotation

MHZ, DWELL, POINTS = 123.25, 0.0005, 512
STATED = {"mhz": MHZ, "dwell": DWELL}
NAME, PATIENT_ID, BORN = "Zyxwv^Qutsr", "ID770077", "19470203"
IDENTITY = ("Zyxwv", "Qutsr", "770077", "1947")
NAA = 2.01
# An oblique plane in LPS: along a row, down a column, and the normal.
AXES = Rotation.from_euler("xyz", [12, -7, 20], degrees=True).as_matrix().T
# Siemens counts the turn within a transverse plane from a phase direction with no sagittal part.
TURN = float(np.arctan2(AXES[1, 0], AXES[0, 0]))
CENTRE = np.array([11.0, -22.0, 33.0])
MACOS_TWIN = b"\0\5\x16\7".ljust(176, b"\0")  # what macOS stores beside a file, as ._name
TO_RAS = np.array([-1, -1, 1])


def signal(peaks=((NAA, 1.0), (3.03, 0.5)), centre=4.65):
    """A FID as napari-mrs holds it."""
    time = np.arange(POINTS) * DWELL
    waves = (size * np.exp(2j * np.pi * (ppm - centre) * MHZ * time) for ppm, size in peaks)
    return 1000 * sum(waves) * np.exp(-20 * time + 0.3j)


FID, WATER = signal(), signal([(4.65, 500)])


def marked(shape, marker):
    """Voxels in a file's order, of which one is three times as strong."""
    voxels = np.tile(FID, (*shape, 1))
    voxels[marker] *= 3
    return voxels


def marker_ras(scan):
    strength = np.abs(scan.fid[..., 0])
    return scan.grid.to_ras(np.unravel_index(strength.argmax(), strength.shape))


def tallest_ppm(scan):
    return scan.ppm[np.abs(scan.spectrum).reshape(-1, len(scan.ppm)).sum(0).argmax()]


def box_size(affine):
    return np.linalg.norm(affine[:3, :3], axis=0)


def assert_holds(scan, fid):
    np.testing.assert_allclose(scan.fid, np.broadcast_to(fid, scan.shape), rtol=1e-5, atol=0.02)


def assert_text_holds(scan, fid):
    """To the digits that text keeps."""
    np.testing.assert_allclose(scan.fid.ravel(), np.ravel(fid), rtol=1e-4, atol=0.01)


def pairs(fid, kind):
    return np.stack([np.real(fid), np.imag(fid)], axis=-1).astype(kind)


def lines(fields, between=": ", end="\r\n"):
    return "".join(
        f"{key}{between}{value}{end}" for key, value in fields.items() if value is not None
    )


def siemens_plane(x, y, z):
    """A voxel's width and height, and the outer corner. A single voxel is the excited box."""
    width, height = (30.0, 20.0) if x * y * z == 1 else (10.0, 12.0)
    return width, height, CENTRE - np.array([width * x, height * y, 15 * (z - 1)]) / 2 @ AXES


def protocol(centre=CENTRE, sequence="svs_se", **changes):
    """Siemens' protocol, which leaves out the values that are zero."""
    fields = {"tSequenceFileName": f'"%SiemensSeq%\\{sequence}"', "alTE[0]": 30_000}
    fields |= {"sRXSPEC.alDwellTime[0]": 250_000}
    voi = {"dThickness": 15, "dReadoutFOV": 30, "dPhaseFOV": 20, "dInPlaneRot": TURN}
    for k, axis in enumerate(("Sag", "Cor", "Tra")):
        voi |= {f"sPosition.d{axis}": centre[k] or None, f"sNormal.d{axis}": AXES[2, k]}
    fields |= {f"sSpecPara.sVoI.{key}": value for key, value in voi.items()} | changes
    return "### ASCCONV BEGIN ###\n" + lines(fields, " = ", "\n") + "\n### ASCCONV END ###\n"


def rda(folder, voxels=FID[None, None, None], edit=lambda text: text, name="scan.rda", **changes):
    z, y, x, points = voxels.shape
    width, height, corner = siemens_plane(x, y, z)
    vectors = {"PositionVector": corner, "RowVector": AXES[0], "ColumnVector": AXES[1]}
    fields = {"PatientName": NAME, "PatientID": PATIENT_ID, "PatientBirthDate": BORN}
    fields |= {"ProtocolName": NAME, "SequenceName": "*svs_se", "Nucleus": "1H"}
    fields |= dict.fromkeys(["ModelName", "DeviceSerialNumber", "SoftwareVersion[0]"], "x")
    fields |= {"InstitutionName": "x", "TransmitCoil": "Body", "FlipAngle": 90}
    fields |= {"TR": 2000.0, "TE": 30.0, "TM": 0.0, "TI": 0.0, "DwellTime": 500, "MRFrequency": MHZ}
    fields |= {f"CSIMatrixSize[{k}]": size for k, size in enumerate((x, y, z))}
    fields |= {f"{name}[{k}]": v[k] for name, v in vectors.items() for k in range(3)}
    for k, axis in enumerate(("Sag", "Cor", "Tra")):
        fields |= {f"VOIPosition{axis}": CENTRE[k], f"VOINormal{axis}": AXES[2, k]}
    fields |= {
        "VOIReadoutFOV": 30,
        "VOIPhaseFOV": 20,
        "VOIThickness": 15,
    }
    fields |= {"VOIRotationInPlane": TURN}
    fields |= {"PixelSpacingRow": height, "PixelSpacingCol": width, "PixelSpacing3D": 15}
    fields |= {"SliceThickness": 15, "VectorSize": points, **changes}
    text = edit(f">>> Begin of header <<<\r\n{lines(fields)}>>> End of header <<<\r\n")
    path = folder / name
    path.write_bytes(text.encode("latin-1") + pairs(voxels.conj(), "<f8").tobytes())
    return path


def sdat(folder, rows=FID[None], suffixes=(".SDAT", ".SPAR"), **changes):
    fields = {"examination_name": PATIENT_ID, "scan_id": "PRESS", "patient_name": NAME}
    fields |= {"patient_birth_date": BORN, "patient_position": '"head_first"'}
    fields |= {"patient_orientation": '"supine"', "samples": rows.shape[1], "rows": len(rows)}
    fields |= {"synthesizer_frequency": round(MHZ * 1e6), "offset_frequency": 0}
    fields |= {"sample_frequency": 2000, "nucleus": "1H", "echo_time": 30, "repetition_time": 2000}
    fields |= {"volume_selection_enable": '"yes"'}
    for k, axis in enumerate(("lr", "ap", "cc")):
        fields |= {f"{axis}_size": 20 + 5 * k, f"{axis}_off_center": CENTRE[k]}
        fields |= {f"{axis}_angulation": (12, -7, 20)[k]}
    fields |= {"phase_encoding_enable": '"no"', "dim1_pnts": rows.shape[1], "dim2_pnts": len(rows)}
    fields |= {"dim3_pnts": 1, "spectrum_inversion_time": 0, **changes}
    path = folder / f"scan{suffixes[0]}"
    path.with_suffix(suffixes[1]).write_text("! GYROSCAN\n\n" + lines(fields, " : ", "\n"))
    path.write_bytes(pairs(4 * rows, "<f4").reshape(-1, 1).view("<u2")[:, ::-1].tobytes())
    return path


def sdat_grid(folder, voxels, **changes):
    z, y, x, points = voxels.shape
    fields = {"phase_encoding_enable": '"yes"', "phase_encoding_direction": '"trans"'}
    fields |= {"dim2_pnts": x, "dim3_pnts": y, "nr_of_slices_for_multislice": z}
    fields |= {"phase_encoding_fov": 10 * x, "slice_thickness": 15, "slice_distance": 18}
    for k, axis in enumerate(("lr", "ap", "cc")):
        fields |= {f"si_{axis}_off_center": CENTRE[k], f"si_{axis}_off_angulation": 0}
    return sdat(folder, voxels.reshape(-1, points), **fields | changes)


def item(private=(), **values):
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value.round(8).tolist() if hasattr(value, "round") else value)
    for tag, kind, value in private:
        dataset.add_new(tag, kind, value)
    return dataset


def _dicom(path, kind, private=(), **values):
    values = {"SeriesNumber": 5, "InstanceNumber": 1, "SeriesDescription": NAME} | values
    values = {"SeriesInstanceUID": f"1.2.3.{values['SeriesNumber']}"} | values
    dataset = item(private, SOPClassUID=kind, SOPInstanceUID="1.2.3.4", **values)
    dataset.PatientName, dataset.PatientID, dataset.PatientBirthDate = NAME, PATIENT_ID, BORN
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.save_as(path, enforce_file_format=True)
    return path


def dicom(folder, frames=FID[None, None, None], heights=None, name="scan.dcm", echo_ms=30, **more):
    """MR Spectroscopy Storage. `heights` are the frames' places along the normal."""
    count, rows, columns, points = frames.shape
    first = CENTRE - np.array([10 * (columns - 1), 12 * (rows - 1), 0]) / 2 @ AXES
    shared = item(
        MREchoSequence=[item(EffectiveEchoTime=echo_ms)],
        PixelMeasuresSequence=[item(PixelSpacing=[12, 10], SliceThickness=15)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=AXES[:2].ravel())],
    )
    values = {
        "NumberOfFrames": count,
        "Rows": rows,
        "Columns": columns,
        "DataPointColumns": points,
        "SpectralWidth": 1 / DWELL,
        "TransmitterFrequency": MHZ,
        "ResonantNucleus": "1H",
        "ChemicalShiftReference": 4.68,
        "VolumeLocalizationSequence": [
            item(SlabThickness=size, SlabOrientation=AXES[k], MidSlabPosition=CENTRE)
            for k, size in ((2, 15), (0, 30), (1, 20))
        ],
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": [
            item(PlanePositionSequence=[item(ImagePositionPatient=first + height * AXES[2])])
            for height in heights or [0] * count
        ],
        "SpectroscopyData": pairs(frames, "<f4").tobytes(),
    }
    return _dicom(folder / name, "1.2.840.10008.5.1.4.1.1.4.2", **values | more)


def _csa(tags):
    raw = b"SV10\4\3\2\1" + struct.pack("<2I", len(tags), 77)
    for name, values in tags.items():
        values = np.ravel(values)
        kind = {"i": b"IS", "f": b"DS", "U": b"SH"}[values.dtype.kind]
        raw += struct.pack("<64si4s3i", name.encode(), len(values), kind, 0, len(values), 77)
        for text in (f"{value}\0".encode() for value in values):
            raw += struct.pack("<4i", len(text), len(text), 77, len(text))
            raw += text + b"\0" * (-len(text) % 4)
    return raw


def siemens_dicom(folder, voxels=FID[None, None, None], name="scan.IMA", csa=(), **more):
    z, y, x, points = voxels.shape
    width, height, corner = siemens_plane(x, y, z)
    tags = {"NumberOfFrames": z, "Rows": y, "Columns": x, "DataPointColumns": points}
    tags |= {"ImagingFrequency": MHZ, "RealDwellTime": 500_000, "ImagedNucleus": "1H"}
    tags |= {"EchoTime": 30.0, "PixelSpacing": [height, width], "SliceThickness": 15.0}
    tags |= {"ImagePositionPatient": corner, "VoiInPlaneRotation": TURN}
    tags |= {"ImageOrientationPatient": AXES[:2], "VoiPosition": CENTRE, "VoiThickness": 15.0}
    tags |= {"VoiReadoutFoV": 30.0, "VoiPhaseFoV": 20.0, "VoiOrientation": AXES[2]}
    tags |= {"SequenceName": more.pop("sequence", "*svs_se"), **dict(csa)}
    plan = more.pop("plan", protocol(sequence=tags["SequenceName"].strip("*")))
    private = [
        (0x00290010, "LO", "SIEMENS CSA NON-IMAGE"),
        (0x00290011, "LO", "SIEMENS CSA HEADER"),
        (0x00291008, "CS", "SPEC NUM 4"),
        (0x00291110, "OB", _csa({key: v for key, v in tags.items() if v is not None})),
        (0x00291120, "OB", _csa({"MrPhoenixProtocol": plan})),
        (0x7FE10010, "LO", "SIEMENS CSA NON-IMAGE"),
        (0x7FE11010, "OB", pairs(voxels.conj(), "<f4").tobytes()),
    ]
    return _dicom(folder / name, "1.3.12.2.1107.5.9.1", private, **more)


def xa_dicom(folder, *frames, plan=None, **more):
    """The standard's object as Siemens XA writes it, with the protocol in a private sequence."""
    creator = (0x00210010, "LO", "SIEMENS MR SDS 01")
    series = item([creator, (0x00211019, "OB", (plan or protocol()).encode())])
    shared = item(
        [creator, (0x002110FE, "SQ", [series])],
        MREchoSequence=[item(EffectiveEchoTime=30)],
        PixelMeasuresSequence=[item(PixelSpacing=[20, 30], SliceThickness=15)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=AXES[:2].ravel())],
    )
    values = {"Manufacturer": "Siemens Healthineers", "SharedFunctionalGroupsSequence": [shared]}
    return dicom(folder, *frames, **values | more)


def philips_volume(angles=(12, -7, 20), size=(20, 25, 30), centre=CENTRE):
    ap_fh_lr = np.array([angles, size, centre], float)[:, [1, 2, 0]].ravel()
    volume = item([(0x20051054 + k, "FL", value) for k, value in enumerate(ap_fh_lr)])
    return 0x20051085, "SQ", [volume]


def philips_dicom(folder, fid=FID, **more):
    private = [
        (0x20011083, "DS", MHZ),
        (0x20011087, "SH", "1H"),
        philips_volume(),
        (0x20051270, "OF", pairs(fid, "<f4").tobytes()),
        (0x20051310, "FL", 30),
        (0x20051357, "FL", 1 / DWELL),
    ]
    return _dicom(folder / "XX_0001", "1.3.46.670589.11.0.0.12.1", private, **more)


def twix(folder, early=0, sequence="svs_se", matrix=1, loop=1, scans=None, plan=(), **more):
    """A VD file of (transient, coil, time), after an adjustment. Counter `loop` runs.

    `loop` may also be a function from a transient's index to its counters.
    """
    scans = np.tile(FID, (3, 2, 1)) if scans is None else scans
    names = ("Manufacturer", "ManufacturersModelName", "DeviceSerialNumber", "InstitutionName")
    names += ("InstitutionAddress", "PatientPosition", "SequenceFileName", "tICEProgramName")
    values = dict.fromkeys(names, "x") | {"SoftwareVersions": "syngo MR E11", "PatientSex": 1}
    values |= {"PatientName": NAME, "PatientID": PATIENT_ID, "PatientBirthDay": BORN}
    values |= {"tProtocolName": NAME, "tSequenceString": sequence, "tSequenceFileName": sequence}
    values |= {"Frequency": round(MHZ * 1e6), "ResonantNucleus": "1H", "TR": 2e6, "FlipAngle": 90}
    values |= {f"lFinalMatrixSize{axis}": matrix for axis in ("Phase", "Read", "Slice")}
    values |= {"flUsedPatientWeight": 70, "dDeltaFrequency": 0, "alRegridMode": "1 0"}
    values = {key: value for key, value in (values | more).items() if value is not None}
    xprotocol = "".join(f'<ParamString."{key}"> {{ "{value}" }}\n' for key, value in values.items())
    ascconv = protocol(sequence=sequence, **{"sRXSPEC.alDwellTime[0]": 500_000, **dict(plan)})
    buffers = dict.fromkeys(("Config", "Dicom", "Meas"), xprotocol)
    buffers |= dict.fromkeys(("MeasYaps", "Phoenix"), ascconv)
    header = b"".join(
        name.encode() + struct.pack("<xI", len(text)) + text.encode()
        for name, text in buffers.items()
    )
    header = struct.pack("<2I", len(header) + 8, len(buffers)) + header

    def measurement(scans):
        raw = header
        for index, coils in enumerate(np.pad(scans, [(0, 0), (0, 0), (early, 0)])):
            scan = bytearray(192)
            struct.pack_into("<I", scan, 0, 192 + len(coils) * (32 + 8 * coils.shape[1]))
            struct.pack_into("<2H", scan, 48, coils.shape[1], len(coils))
            for counter, value in (loop(index) if callable(loop) else {loop: index}).items():
                struct.pack_into("<H", scan, 52 + 2 * counter, value)
            struct.pack_into("<H", scan, 176, early)
            raw += scan + b"".join(bytes(32) + pairs(coil, "<f4").tobytes() for coil in coils)
        end = bytearray(352)
        struct.pack_into("<I36xI", end, 0, len(end), 1)
        return raw + end + bytes(-(len(raw) + len(end)) % 512)

    parts, table, offset = [measurement(scans[:1] * 0 + 1), measurement(scans)], b"", 10240
    for part in parts:
        table += struct.pack("<2I2Q64s64s", 1, 1, offset, len(part), NAME.encode(), b"")
        offset += len(part)
    path = folder / "meas.dat"
    path.write_bytes((struct.pack("<2I", 0, 2) + table).ljust(10240, b"\0") + b"".join(parts))
    return path


def pfile(folder, frames=None, **changes):
    """A revision 26 P-file of (coil, frame, time): PROBE puts its water frames first."""
    from spec2nii.GE.ge_hdr_fields import get_pfile_hdr_fields

    class Header(ctypes.LittleEndianStructure):
        _pack_, _fields_ = 1, get_pfile_hdr_fields(26.002)

    frames = np.array([[WATER] * 2 + [FID] * 4] * 2) if frames is None else frames
    raw = pairs(np.pad(frames, [(0, 0), (1, 0), (0, 0)]).conj() * 100, "<i4").tobytes()
    fields = {"rhr_rh_rdbm_rev": 26.002, "rhr_rh_logo": b"GE_MED_NMR", "rhi_psdname": b"probe-p"}
    fields |= {"rhr_rdb_hdr_off_data": 213684, "rhr_rh_raw_pass_size": len(raw)}
    fields |= {"rhr_rh_frame_size": POINTS, "rhr_rh_point_size": 4, "rhr_spectral_width": 1 / DWELL}
    fields |= {"rhr_rh_dab[0]_stop_rcv": len(frames) - 1, "rhr_rh_ps_mps_freq": round(MHZ * 1e7)}
    fields |= {"rhi_nex": 8, "rhi_numecho": 1, "rhi_user4": 32, "rhi_te": 30_000, "rhi_freq_dir": 1}
    fields |= {"rhi_tlhc_R": 120, "rhi_trhc_R": -120, "rhi_brhc_R": -120, "rhi_dfov": 240}
    fields |= {"rhi_tlhc_A": 120, "rhi_trhc_A": 120, "rhi_brhc_A": -120}
    fields |= {f"rhi_user{8 + k}": value for k, value in enumerate([30, 20, 15, *CENTRE * TO_RAS])}
    fields |= {"rhe_patname": NAME.encode(), "rhe_dateofbirth": BORN.encode()}
    fields |= {"rhe_patid": PATIENT_ID.encode(), "rhs_se_desc": NAME.encode(), **changes}
    header = Header()
    for name, value in fields.items():
        setattr(header, name, value)
    path = folder / "P01234.7"
    path.write_bytes(bytes(header).ljust(213684, b"\0") + raw)
    return path


def _bruker_parameters(path, fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    body = lines({f"##${key}": value for key, value in fields.items()}, "=", "\n")
    path.write_text(f"##TITLE= {NAME}\n##OWNER= {PATIENT_ID}\n{body}##END=\n")


def delayed(fid, points):
    return np.fft.ifft(np.fft.fft(fid) * np.exp(-2j * np.pi * points * np.fft.fftfreq(len(fid))))


def topspin(folder, delay=67.98, **changes):
    fields = {"AQ_mod": 3, "BF1": MHZ / (1 + 4.65e-6), "SFO1": MHZ, "BYTORDA": 0, "DTYPA": 2}
    fields |= {"GRPDLY": 67.98, "NUC1": "<1H>", "SW_h": 1 / DWELL, "TD": 2 * POINTS}
    _bruker_parameters(folder / "10/acqus", fields | changes)
    pairs(delayed(FID, delay), "<f8").tofile(folder / "10/fid")
    return folder / "10/fid"


def topspin_processed(folder):
    width = 1 / DWELL
    fields = {"SF": MHZ, "SI": POINTS, "SW_p": width, "BYTORDP": 1, "NC_proc": -3}
    _bruker_parameters(folder / "1/procs", fields | {"OFFSET": 4.65 + width * 255 / 512 / MHZ})
    (8 * np.fft.fftshift(np.fft.fft(FID)).real[::-1]).astype(">i4").tofile(folder / "1/1r")
    return folder / "1/1r"


def paravision(folder, **changes):
    acqp = {
        "ACQ_dim": 1,
        "ACQ_dim_desc": "( 1 )\nSpectroscopic",
        "ACQ_size": f"( 1 )\n{2 * POINTS}",
    }
    acqp |= {"NR": 2, "BF1": MHZ, "NUCLEUS": "( 8 )\n<1H>", "BYTORDA": "little"}
    _bruker_parameters(folder / "7/acqp", acqp | {"GO_raw_data_format": "GO_32BIT_FLOAT"} | changes)
    method = {"PVM_SpecSWH": "( 1 )\n2000", "PVM_EchoTime": 30, "PVM_DigShift": 68}
    _bruker_parameters(folder / "7/method", method | {"PVM_FrqWorkOffsetPpm": "( 8 )\n0 0 0"})
    pairs([delayed(FID, 68)] * 2, "<f4").tofile(folder / "7/fid")
    pairs(delayed(WATER, 68), "<f4").tofile(folder / "7/fid.refscan")
    return folder / "7/fid"


def varian(folder, blocks=FID[None], **changes):
    fields = {"sfrq": MHZ, "sw": 1 / DWELL, "tn": '"H1"', "te": 0.03, "pw": 500, "alfa": 6.6}
    fields |= {"rcvrs": '"y"', "array": '""', "name": f'"{NAME}"', "ident": f'"{PATIENT_ID}"'}
    (folder := folder / "scan.fid").mkdir(exist_ok=True)
    text = "".join(
        f"{key} 1 1 1e+09 0 0 2 1 11 1 64\n{len(str(value).split())} {value} \n0 \n"
        for key, value in (fields | changes).items()
    )
    (folder / "procpar").write_text(text)
    sizes = len(blocks), 1, 2 * POINTS, 4, 8 * POINTS, 8 * POINTS + 28
    body = b"".join(bytes(28) + pairs(block.conj(), ">f4").tobytes() for block in blocks)
    (folder / "fid").write_bytes(struct.pack(">6i2hi", *sizes, 0, 0xC9, 1) + body)
    return folder / "fid"


def jcamp(folder):
    """A spectrum as XYDATA, with its axis in Hz."""
    hz = np.fft.fftshift(np.fft.fftfreq(POINTS, DWELL))[::-1] + 4.65 * MHZ
    heights = np.fft.fftshift(np.fft.fft(FID)).real[::-1].round().astype(int).reshape(-1, 8)
    fields = {"TITLE": f"{NAME} {PATIENT_ID} {BORN}", "JCAMP-DX": 5.01, "DATA TYPE": "NMR SPECTRUM"}
    fields |= {".OBSERVE FREQUENCY": MHZ, ".OBSERVE NUCLEUS": "^1H", "XUNITS": "HZ", "YFACTOR": 1}
    fields |= {"FIRSTX": hz[0], "LASTX": hz[-1], "NPOINTS": POINTS, "XYDATA": "(X++(Y..Y))"}
    table = "".join(
        f"{x:.2f} {' '.join(map(str, y))}\n" for x, y in zip(hz[::8], heights, strict=True)
    )
    path = folder / "scan.jdx"
    path.write_text(
        lines({f"##{k}": v for k, v in fields.items()}, "= ", "\n") + table + "##END=\n"
    )
    return path


def number_lines(rows, form="{:.6e}", between="\t"):
    return "".join(between.join(map(form.format, row)) + "\n" for row in rows)


def jmrui(folder, signals=(FID,), **changes):
    fields = {"PointsInDataset": len(signals[0]), "DatasetsInFile": len(signals)}
    fields |= {"SamplingInterval": "5.0E-1", "TransmitterFrequency": "1.2325E8"}
    fields |= {"MagneticField": "3E0", "TypeOfNucleus": "0E0", "NameOfPatient": NAME}
    fields |= {"SignalNames": PATIENT_ID, "AdditionalInfo": BORN, **changes}
    text = "jMRUI Data Textfile\n\n" + lines(fields, end="\n")
    text += "\nSignal and FFT\nsig(real)\tsig(imag)\tfft(real)\tfft(imag)\n"
    for number, fid in enumerate(signals, 1):
        text += f"Signal {number} out of {len(signals)} in file\n" + number_lines(pairs(fid, float))
    (folder / "scan.txt").write_text(text)
    return folder / "scan.txt"


def lcmodel(folder, fid=FID, header=f" $SEQPAR ECHOT=30., HZPPPM={MHZ}, DELTAT=5e-4 $END\n"):
    text = f"{header} $NMID ID='{NAME} / {PATIENT_ID} {BORN}', FMTDAT='(8E12.5)'\n $END\n"
    rows = pairs(fid.conj(), float).reshape(-1, 8)
    (folder / "scan.RAW").write_text(text + number_lines(rows, "{:12.5E}", ""))
    return folder / "scan.RAW"


def columns(folder, *signals, name="columns.txt"):
    rows = pairs(np.transpose(signals or [FID]).conj(), float)
    (folder / name).write_text(number_lines(rows.reshape(len(rows), -1)))
    return folder / name


def nifti(folder, fid=FID[None, None, None], name="scan.nii", kind=nib.Nifti2Image, **changes):
    """NIfTI-MRS, written by nibabel."""
    affine = np.eye(4)
    affine[:3] = np.column_stack([AXES.T * [10, 12, 15], CENTRE]) * TO_RAS[:, None]
    image = kind(np.moveaxis(fid, -1, 3).conj(), None)
    image.set_qform(affine, 1)
    image.header["pixdim"][4] = DWELL
    meta = {"SpectrometerFrequency": [MHZ], "ResonantNucleus": ["1H"], "EchoTime": 0.03}
    meta |= {"PatientName": NAME, "PatientID": PATIENT_ID, "PatientDoB": BORN, "ProtocolName": NAME}
    meta |= {"OriginalFile": [f"{NAME}.dat"], "Notes": {"Value": NAME, "Description": BORN}}
    meta |= {"ProcessingApplied": [{"Program": "other", "Method": NAME}], **changes}
    image.header.extensions.append(nib.nifti1.Nifti1Extension(44, json.dumps(meta).encode()))
    image.to_filename(folder / name)
    return folder / name


def nifti_gz(folder):
    return nifti(folder, name="scan.nii.gz")


def dcm2niix(folder, fid=FID[None, None, None]):
    image = nib.Nifti1Image(np.moveaxis(fid, -1, 3).conj().astype("c8"), np.diag([20, 20, 20, 1]))
    image.header["pixdim"][4] = DWELL
    image.to_filename(folder / "scan.nii")
    meta = {"SpectrometerFrequency": [MHZ], "ResonantNucleus": ["1H"], "EchoTime": 0.03}
    meta |= {"PatientName": NAME, "PatientID": PATIENT_ID, "PatientBirthDate": BORN}
    (folder / "scan.json").write_text(json.dumps(meta | {"dim_5": "DIM_DYN"}))
    return folder / "scan.nii"


WRITERS = [nifti, nifti_gz, dcm2niix, rda, sdat, dicom, siemens_dicom, philips_dicom, twix, pfile]
WRITERS += [topspin, topspin_processed, paravision, varian, jcamp, jmrui, lcmodel, columns]
