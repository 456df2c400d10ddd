"""What a user would script to get from each format to an array, its frequency and its position.

Each imports its own library, so that it can be timed in a new process too.
"""

from pathlib import Path


def rda(path: Path) -> object:
    from spec2nii.Siemens.rda import convert_rda

    return convert_rda(path, None, False)


def sdat(path: Path) -> object:
    from spec2nii.Philips.philips import read_sdat_spar_pair

    return read_sdat_spar_pair(path, path.with_suffix(".spar"), tags=[])


def dicom(path: Path) -> object:
    from spec2nii.Siemens.dicomfunctions import multi_file_dicom

    if path.is_dir():
        return multi_file_dicom(sorted(path.iterdir()), "scan", "DIM_DYN", False)
    return multi_file_dicom([path], "scan", "", False)


def siemens_dicom(path: Path) -> object:
    import numpy as np
    from nibabel.nicom import csareader
    from pydicom import dcmread

    dataset = dcmread(path, force=True)
    csa = csareader.read(dataset.private_block(0x0029, "SIEMENS CSA HEADER")[0x10].value)
    return np.frombuffer(dataset[0x7FE11010].value, "<c8").conj(), csa


def philips_dicom(path: Path) -> object:
    import numpy as np
    from pydicom import dcmread
    from spec2nii.nifti_orientation import calc_affine

    dataset = dcmread(path)
    box = dataset[0x20051085][0]
    ap_fh_lr = np.reshape([box[0x20051054 + k].value for k in range(9)], (3, 3))
    angles, size, centre = ap_fh_lr[:, [2, 0, 1]]
    affine = calc_affine(angles * [-1, -1, 1], size, centre * [-1, -1, 1])
    fid = np.frombuffer(dataset[0x20051270].value, "<c8")
    return fid, affine, dataset[0x20011083].value, dataset[0x20051357].value


def twix(path: Path) -> object:
    from mapvbvd import mapVBVD
    from spec2nii.Siemens.twixfunctions import process_twix

    dims = {"dims": (None,) * 3, "tags": (None,) * 3}
    return process_twix(mapVBVD(str(path), quiet=True)[-1], "scan", "", "image", dims, quiet=True)


def pfile(path: Path) -> object:
    from spec2nii.GE.ge_pfile import read_pfile

    return read_pfile(path, "scan")


def jmrui(path: Path) -> object:
    from spec2nii.jmrui import readjMRUItxt

    return readjMRUItxt(path)


def lcmodel(path: Path) -> object:
    from spec2nii.other_formats import readLCModelRaw

    return readLCModelRaw(path)


def columns(path: Path) -> object:
    import numpy as np

    return np.loadtxt(path).view(complex).T.conj()


def varian(path: Path) -> object:
    from nmrglue import varian

    return varian.read(path)


def bruker(path: Path) -> object:
    from nmrglue import bruker

    return bruker.remove_digital_filter(*bruker.read(str(path)))


def jcamp(path: Path) -> object:
    from nmrglue import jcampdx

    header, (real, imaginary) = jcampdx.read(path)
    return header, real + 1j * imaginary


def nifti_mrs(path: Path) -> object:
    from nifti_mrs.nifti_mrs import NIFTI_MRS

    scan = NIFTI_MRS(path)
    return scan[:], scan.spectrometer_frequency, scan.dwelltime, scan.voxToWorldMat


def dcm2niix(path: Path) -> object:
    import json

    return image(path)[0].conj(), json.loads(path.with_suffix(".json").read_text())


def image(path: Path) -> tuple:
    import nibabel as nib
    import numpy as np

    loaded = nib.load(path, mmap=False)  # A mapped file has not been read yet.
    return np.asarray(loaded.dataobj), loaded.affine


def itk_image(path: Path) -> object:
    import SimpleITK as sitk

    loaded = sitk.ReadImage(path)
    return loaded, sitk.GetArrayViewFromImage(loaded)


def table(path: Path) -> object:
    import pandas

    rows = (pandas.read_excel if path.suffix == ".xlsx" else pandas.read_csv)(path, index_col=0)
    labels = rows.pop("label")
    return rows.to_numpy(float), rows.columns.to_numpy(float), labels
