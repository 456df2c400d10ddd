"""DICOM images and outlines made for tests, each with a planted identity."""

import numpy as np
from pydicom import Dataset, uid
from scipy.spatial.transform import Rotation

import napari_mrs as mrs

IDENTITY = {"PatientName": "Zyxwell^Quorra", "PatientID": "ID77341", "PatientBirthDate": "19570314"}
SECRETS = ("zyxwell", "quorra", "id77341", "19570314")
STUDY, FRAME_OF_REFERENCE = uid.generate_uid(), uid.generate_uid()
FLIP = np.diag([-1.0, -1, 1, 1])

OBLIQUE = np.eye(4)
OBLIQUE[:3, :3] = Rotation.from_euler("xz", [20, 190], degrees=True).as_matrix() * (1.5, 2, 3)
OBLIQUE[:3, 3] = 30, -12, 7
GRID = mrs.Grid((13, 11, 7), OBLIQUE)


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def code(value, meaning="", scheme="UCUM"):
    return [item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def mapping(unit, slope=None, stored=(0, 65535), table=None, intercept=0.0, label="map"):
    """An item of a real-world value mapping."""
    one = item(MeasurementUnitsCodeSequence=code(unit), LUTLabel=label)
    for end, value in zip(("First", "Last"), stored, strict=True):
        one.add_new(f"RealWorldValue{end}ValueMapped", "SS" if stored[0] < 0 else "US", value)
    line = {"RealWorldValueSlope": slope, "RealWorldValueIntercept": intercept}
    one.update(line if table is None else {"RealWorldValueLUTData": list(table)})
    return one


def with_private(images, tag, vr, value):
    for image in images:
        image.add_new(tag, vr, value)
    return images


def masked(folder, text, replacement):
    """Overwrite a value in every file, as anonymisers do and pydicom would not."""
    for path in folder.iterdir():
        content = path.read_bytes()
        assert text.encode() in content
        path.write_bytes(content.replace(text.encode(), replacement.ljust(len(text)).encode()))
    return folder


def philips(signal, slope, own_slope, **attributes):
    """A series that stores the scanner's own values times `own_slope`."""
    stored = np.round(signal * own_slope).astype(np.uint16)
    images = classic(stored, Manufacturer="Philips", RescaleSlope=slope, **attributes)
    with_private(images, 0x20050010, "LO", "Philips MR Imaging DD 001")
    return with_private(images, 0x2005100E, "FL", own_slope)


def _short(numbers):
    return [f"{number:.6f}" for number in np.ravel(numbers)]


def _instance(sop_class, **attributes):
    dataset = item(**IDENTITY, StudyInstanceUID=STUDY, FrameOfReferenceUID=FRAME_OF_REFERENCE)
    dataset.update({"SOPClassUID": sop_class, "SOPInstanceUID": uid.generate_uid()})
    dataset.update({key: value for key, value in attributes.items() if value is not None})
    dataset.ensure_file_meta()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def _plane(affine, index):
    lps = FLIP @ affine
    sizes = np.linalg.norm(lps[:3, :3], axis=0)
    return (
        {"ImagePositionPatient": _short(lps[:3] @ (0, 0, index, 1))},
        {"ImageOrientationPatient": _short((lps[:3, :2] / sizes[:2]).T)},
        {"PixelSpacing": _short(sizes[1::-1]), "SliceThickness": _short(sizes[2])[0]},
    )


def classic(array, affine=OBLIQUE, number=1, **attributes):
    """A data set a slice. An attribute may be a function of the slice's index."""
    series, images = uid.generate_uid(entropy_srcs=[str(number)]), []
    for index in range(array.shape[2]):
        own = {"Modality": "MR", "SeriesInstanceUID": series, "SeriesNumber": number}
        own |= {"InstanceNumber": array.shape[2] - index}
        for part in _plane(affine, index):
            own |= part
        own |= {
            key: value(index) if callable(value) else value for key, value in attributes.items()
        }
        is_pet = own["Modality"] == "PT"
        image = _instance(
            uid.PositronEmissionTomographyImageStorage if is_pet else uid.MRImageStorage, **own
        )
        image.set_pixel_data(np.ascontiguousarray(array[..., index].T), "MONOCHROME2", 16)
        images.append(image)
    return images


def enhanced(array, groups, affine=OBLIQUE, **attributes):
    """One data set for a 4-D array, shuffled. `groups(volume)` gives more functional groups."""
    order = np.random.default_rng(0).permutation(list(np.ndindex(array.shape[2:])))
    own = {
        "Modality": "MR",
        "SeriesInstanceUID": uid.generate_uid(),
        "SeriesNumber": 1,
    } | attributes
    is_pet = own["Modality"] == "PT"
    image = _instance(uid.EnhancedPETImageStorage if is_pet else uid.EnhancedMRImageStorage, **own)
    _, orientation, measures = _plane(affine, 0)
    image.SharedFunctionalGroupsSequence = [
        item(
            PlaneOrientationSequence=[item(**orientation)], PixelMeasuresSequence=[item(**measures)]
        )
    ]
    image.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(**_plane(affine, index)[0])],
            **{name: [item(**values)] for name, values in groups(volume).items()},
        )
        for index, volume in order.tolist()
    ]
    frames = np.array([array[..., index, volume].T for index, volume in order])
    image.set_pixel_data(frames, "MONOCHROME2", 16)
    return [image]


def pet(activity, injection=None, **attributes):
    """FDG at SUV 1 for each 2500 Bq/mL: 350 MBq in 70 kg, one half-life before the scan."""
    injection = {
        "Radiopharmaceutical": "Fluorodeoxyglucose",
        "RadionuclideTotalDose": 350e6,
        "RadionuclideHalfLife": 6600,
        "RadiopharmaceuticalStartTime": "091000",
    } | (injection or {})
    usual = {
        "Modality": "PT",
        "Units": "BQML",
        "DecayCorrection": "START",
        "PatientWeight": 70,
        "RadiopharmaceuticalInformationSequence": [item(**injection)],
        **dict.fromkeys(("SeriesDate", "AcquisitionDate"), "20240229"),
        **dict.fromkeys(("SeriesTime", "AcquisitionTime"), "110000"),
    }
    return classic(activity, **(usual | attributes))


def rtstruct(structures, affine=OBLIQUE):
    """`structures` maps names to polygons, which are in voxel indices."""
    lps = FLIP @ affine
    names, contours = [], []
    for number, (name, polygons) in enumerate(structures.items(), 1):
        names.append(item(ROINumber=number, ROIName=name))
        drawn = [
            item(
                ContourGeometricType="CLOSED_PLANAR",
                ContourData=_short(p @ lps[:3, :3].T + lps[:3, 3]),
            )
            for p in map(np.array, polygons)
        ]
        contours.append(item(ReferencedROINumber=number, ContourSequence=drawn))
    return [
        _instance(
            uid.RTStructureSetStorage,
            Modality="RTSTRUCT",
            SeriesInstanceUID=uid.generate_uid(),
            StructureSetROISequence=names,
            ROIContourSequence=contours,
        )
    ]


def saved(folder, *series):
    """Write the data sets under names that say nothing of their order."""
    folder.mkdir(parents=True, exist_ok=True)
    images = [image for one in series for image in one]
    names = np.random.default_rng(0).permutation(len(images))
    for name, image in zip(names, images, strict=True):
        image.save_as(folder / f"IM{name}", enforce_file_format=True)
    return folder


def noise(shape=(6, 5, 4), seed=0):
    return np.random.default_rng(seed).integers(1, 4000, shape).astype(np.uint16)


def blobs(first=1, second=2):
    """Two lesions on `GRID`, with these labels."""
    labels = np.zeros(GRID.shape, np.uint8)
    labels[1:4, 2:9, 1], labels[6:12, 3:5, 4:6] = first, second
    return labels


def assert_is(volume, array, affine=OBLIQUE):
    np.testing.assert_allclose(volume.array, array, rtol=1e-6)
    np.testing.assert_allclose(volume.affine, affine, atol=1e-4)


def holds_identity(*things):
    return any(secret in str(thing).lower() for thing in things for secret in SECRETS)
