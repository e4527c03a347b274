"""Small synthetic DICOM series."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

_CLASSES = {
    "CT": uid.CTImageStorage,
    "MR": uid.MRImageStorage,
    "PT": uid.PositronEmissionTomographyImageStorage,
    "DX": uid.DigitalXRayImageStorageForPresentation,
}


def dataset(pixels: np.ndarray, modality: str = "CT", **tags) -> Dataset:
    """An image of these stored values, (rows, columns) or (frames, rows, columns). Tags override."""
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    image.SOPClassUID = _CLASSES.get(modality, uid.SecondaryCaptureImageStorage)
    image.Modality = modality
    image.ImageType = ["ORIGINAL", "PRIMARY"]
    image.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
    for keyword, value in tags.items():
        setattr(image, keyword, value)
    return image


def write(path: Path, image: Dataset) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save_as(path, enforce_file_format=True)
    return path


def chest(size: int, lesion: float, rng: np.random.Generator) -> np.ndarray:
    """Hounsfield units of a body with a lung, and in it a lesion whose radius is a share of the width."""
    y, x = np.mgrid[:size, :size] / size - 0.5
    centre = rng.uniform(-0.08, 0.08, 2)
    units = np.full((size, size), -1000.0)
    units[np.hypot(y, x) < 0.47] = 40
    units[np.hypot(y, x) < 0.36] = -800
    units[np.hypot(y - centre[0], x - centre[1]) < lesion] = 60
    return units + rng.normal(0, 25, units.shape)


def write_series(
    folder: Path, patient: str, slices: int = 6, *, size: int = 32, lesion: float = 0.1, seed: int = 0, **tags
) -> list[Path]:
    """A CT series without file extensions. Returns the files by position, which their names do not follow.

    Pixels and UIDs depend on the patient and the seed.
    """
    rng = np.random.default_rng([seed, *patient.encode()])
    study, series = (
        uid.generate_uid(entropy_srcs=[patient, str(seed), part]) for part in ("study", "series")
    )
    paths = []
    for position, number in enumerate(rng.permutation(slices)):
        stored = (chest(size, lesion, rng) + 1024).clip(0).astype(np.uint16)
        header = {
            "PatientID": patient,
            "StudyInstanceUID": study,
            "SeriesInstanceUID": series,
            "InstanceNumber": int(number),
            "ImagePositionPatient": [0, 0, 5 * position - 20],
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            "RescaleSlope": 1,
            "RescaleIntercept": -1024,
        }
        paths.append(write(folder / f"IM{number}", dataset(stored, **(header | tags))))
    return paths


def write_staged_cohort(
    folder: Path, patients: int = 24, slices: int = 4, size: int = 32
) -> tuple[Path, Path]:
    """Patients of stages I to IV, whose lesions grow with the stage. Returns the scans and the table."""
    rows = ["patient_id,stage"]
    for index in range(patients):
        patient = f"LUNG-{index:03d}"
        write_series(folder / "scans" / patient, patient, slices, size=size, lesion=0.05 + 0.06 * (index % 4))
        rows.append(f"{patient},Stage {('IA', 'IIB', 'IIIA', 'IV')[index % 4]}")
    table = folder / "stages.csv"
    table.write_text("\n".join(rows) + "\n")
    return folder / "scans", table
