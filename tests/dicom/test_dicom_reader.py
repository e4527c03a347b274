from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from pydicom import uid

from dicom_files import dataset, write, write_series, write_staged_cohort
from search.data.labels import identify, label
from search.data.readers import dicom
from search.data.samples import Reading
from search.errors import InputError
from search.inference.images import decode
from search.space.data import DataSettings
from search.space.tiles import TileSettings

PIXELS = np.zeros((4, 4), np.uint16)


def read(folder, **settings):
    files = [path for path in folder.rglob("*") if path.is_file() and dicom.claims(path)]
    return dicom.read(files, Reading(DataSettings(**settings), TileSettings(), Path()))


def test_slices_are_spread_evenly_by_position(tmp_path):
    paths = write_series(tmp_path, "A", 15)
    found = read(tmp_path, slices_per_patient=3)
    assert [sample.path for sample in found.samples] == [paths[2], paths[7], paths[12]]
    assert {(sample.patient, sample.modality) for sample in found.samples} == {("A", "CT")}
    assert Counter(file.reason for file in found.excluded) == {dicom.NOT_CHOSEN: 12}


def test_a_patients_series_share_the_slices(tmp_path):
    for seed, slices in enumerate((1, 6, 12)):
        write_series(tmp_path / str(seed), "A", slices, seed=seed)
    assert sorted(Counter(s.slide for s in read(tmp_path, slices_per_patient=8).samples).values()) == [
        1,
        3,
        4,
    ]


def test_without_positions_the_instance_number_orders(tmp_path):
    write_series(tmp_path, "A", 12, ImagePositionPatient=None)
    assert [sample.path.name for sample in read(tmp_path).samples] == [f"IM{n}" for n in range(12)]


def test_frames_are_slices(tmp_path):
    write(tmp_path / "all", dataset(np.stack([PIXELS] * 10), "MR"))
    assert [sample.frame for sample in read(tmp_path, slices_per_patient=2).samples] == [2, 7]


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "DICOM localizer"),
        ({"Modality": "MR", "SeriesDescription": "3-plane_loc"}, "DICOM localizer"),
        ({"Modality": "SEG"}, "DICOM segmentation"),
        ({"Modality": "SR"}, "DICOM report"),
        ({"SeriesDescription": "Dose Report"}, "DICOM screen capture"),
        ({"SOPClassUID": uid.SecondaryCaptureImageStorage}, "DICOM screen capture"),
        ({"Modality": "DX", "SeriesDescription": "Skeletal survey"}, None),
        ({"SeriesDescription": "LOCALIZATION"}, None),
    ],
)
def test_what_is_skipped(tmp_path, tags, reason):
    write(tmp_path / "file", dataset(PIXELS, **tags))
    assert [file.reason for file in read(tmp_path).excluded] == ([reason] if reason else [])


def test_other_files_are_not_claimed_and_damaged_ones_have_a_reason(tmp_path):
    (tmp_path / "LICENSE").write_text("words " * 50)
    (tmp_path / "empty.DCM").touch()
    (tmp_path / "noise").write_bytes(bytes(128) + b"DICM" + bytes(range(256)))
    found = read(tmp_path)
    assert ([file.path.name for file in found.excluded], found.samples) == (["empty.DCM", "noise"], [])


@pytest.mark.parametrize(("shared", "people"), [("", 2), ("Anonymous", 2), ("12345", 5)])
def test_anonymised_exports_keep_everyones_slices_and_name_no_patient(tmp_path, shared, people):
    for person in range(people):
        write_series(tmp_path / str(person), str(person), 3, PatientID=shared)
    found = read(tmp_path, slices_per_patient=2)
    assert [sample.patient for sample in found.samples] == [None] * 2 * people


def test_one_named_patients_long_history_is_one_patient_but_no_training_set(tmp_path):
    for n in range(6):
        person = {"PatientName": "Doe^Jo", "PatientBirthDate": "19500302"}
        write_series(tmp_path / "ab"[n % 2] / f"visit{n}", "12345", 3, seed=n, **person)
    found = read(tmp_path, slices_per_patient=2)
    assert [sample.patient for sample in identify(found.samples, None, True)] == ["12345"] * 12
    with pytest.raises(InputError, match="shared by different people"):
        label(found, tmp_path, [], None, None, DataSettings())
    by_folder = label(found, tmp_path, [], None, r"(visit\d)", DataSettings())
    assert len({sample.patient for sample in by_folder.samples}) == 6


def test_an_id_under_many_names_is_no_patient(tmp_path):
    for name in "ABC":
        write_series(tmp_path / name, name, 1, PatientID="SITE", PatientName=name)
    write_series(tmp_path / "D", "D", 1)
    assert [sample.patient for sample in read(tmp_path).samples] == [None, None, None, "D"]


def test_a_series_uid_that_patients_share_is_told_apart(tmp_path):
    for patient in "AB":
        write_series(tmp_path / patient, patient, 2, SeriesInstanceUID="1.2.3")
    assert len({sample.slide for sample in read(tmp_path).samples}) == 2


def test_a_staged_cohort(tmp_path):
    scans, table = write_staged_cohort(tmp_path, patients=8, slices=2)
    result = label(read(scans), scans, [table], None, None, DataSettings())
    assert Counter(sample.label for sample in result.samples) == dict.fromkeys(("I", "II", "III", "IV"), 4)
    assert (result.level, result.patients_from) == ("patient", "DICOM headers")


def test_every_public_form_is_read_or_skipped_for_the_right_reason(real_data):
    root = real_data / "dicom_forms"
    found = read(root)
    assert {str(file.path.relative_to(root)): file.reason for file in found.excluded} == {
        "liver.dcm": "DICOM segmentation",
        "philips/S1000/I10": "DICOM localizer",
        **{f"philips/S4010/{name}": "DICOM screen capture" for name in ("I10", "I20")},
        **{f"philips/{s}DIRFILE": "DICOM index file" for s in ("", "S1000/", "S2010/", "S3010/", "S4010/")},
    }
    assert len({sample.path for sample in found.samples}) == 15
    assert all(decode(sample.path.read_bytes(), sample.frame).std() > 10 for sample in found.samples)


def test_public_lung_ct(real_data):
    root = real_data / "lung_ct"
    tables = sorted((real_data / "clinical").glob("*patient_lu??.txt"))
    result = label(read(root), root, tables, None, None, DataSettings())
    stages = Counter(stage for stage, _ in {(sample.label, sample.patient) for sample in result.samples})
    assert (stages, len(result.excluded)) == ({"I": 15, "II": 8, "III": 7, "IV": 2}, 4)
