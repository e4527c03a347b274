"""Skimmed headers and looked-up colours are what pydicom and the arithmetic give."""

from contextlib import suppress

import numpy as np
import pytest
from pydicom import Dataset, uid

from dicom_files import dataset, write
from search.data.readers import dicom as reader
from search.inference import dicom
from search.inference.images import UnreadableImage, decode

EVERY_VALUE = np.arange(2**16, dtype=np.uint16).reshape(256, 256)
SYNTAXES = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
PLACED = {"PatientID": "p1", "InstanceNumber": 3, "ImagePositionPatient": [1, 2, 3.5]}


def outcome(path):
    header = reader._header(path)
    try:
        return header, decode(path.read_bytes(), 0).tobytes()
    except UnreadableImage as error:
        return header, str(error)


@pytest.fixture
def plainly(monkeypatch):
    def read(path):
        with monkeypatch.context() as patch:
            patch.setattr(dicom, "skim", lambda *_: None)
            return outcome(path)

    return read


def slice_file(folder, pixels, syntax, modality="CT", **tags):
    image = dataset(pixels, modality, **PLACED | tags)
    image.file_meta.TransferSyntaxUID = syntax
    # What lies inside a sequence is not the file's own.
    other = Dataset()
    other.PatientID, other.Rows, other.is_undefined_length_sequence_item = "other", 1, True
    image.OtherPatientIDsSequence = [other, Dataset()]
    image["OtherPatientIDsSequence"].is_undefined_length = True
    return write(folder / "slice.dcm", image)


@pytest.mark.parametrize("syntax", SYNTAXES)
@pytest.mark.parametrize("kind", [np.uint16, np.int16])
@pytest.mark.parametrize(
    "tags",
    [
        {"RescaleSlope": 0.37, "RescaleIntercept": -1024},
        {"BitsStored": 12, "HighBit": 11},
        {"PixelPaddingValue": 2000, "PixelPaddingRangeLimit": 32_767},
        {"RescaleSlope": None, "PixelPaddingValue": None, "InstanceNumber": None, "PatientName": None},
        {"modality": "MR", "PhotometricInterpretation": "MONOCHROME1"},
        {"SpecificCharacterSet": "ISO_IR 192", "PatientID": "病人7", "PatientName": "Ødegård^Å"},
    ],
)
def test_an_ordinary_slice_is_skimmed_to_the_same_result(tmp_path, monkeypatch, plainly, syntax, kind, tags):
    path = slice_file(tmp_path, EVERY_VALUE.view(kind), syntax, **tags)
    expected = plainly(path)
    assert isinstance(expected[1], bytes)
    monkeypatch.setattr(dicom, "read_dataset", None)
    assert outcome(path) == expected


@pytest.mark.parametrize("syntax", SYNTAXES)
@pytest.mark.filterwarnings("ignore:Invalid value")
def test_a_file_cut_anywhere_has_the_same_fault(tmp_path, plainly, syntax):
    path = slice_file(tmp_path, EVERY_VALUE[:4, :4], syntax)
    content = path.read_bytes()
    for length in range(130, len(content), 3):
        path.write_bytes(content[:length])
        assert outcome(path) == plainly(path)


def test_a_long_header_is_read_to_its_end(tmp_path, plainly):
    path = slice_file(tmp_path, EVERY_VALUE[:4, :4], SYNTAXES[0], TextValue="x" * reader.USUAL_HEADER_BYTES)
    assert outcome(path) == plainly(path)
    assert outcome(path)[0].patient == "p1"


@pytest.mark.parametrize("kind", ["<u2", "<i2", ">i2"])
@pytest.mark.parametrize(
    "tags", [{}, {"RescaleSlope": 0.37, "RescaleIntercept": -9}, {"PixelPaddingValue": 0}]
)
def test_the_ct_table_is_the_arithmetic(kind, tags):
    stored, header = EVERY_VALUE.view(kind), dataset(EVERY_VALUE, **tags)
    looked_up, computed = (
        dicom._picture(header, 0, values, dicom.ct_windows("auto"))
        for values in (stored, stored.astype(np.int32))
    )
    np.testing.assert_array_equal(looked_up, computed)


def test_real_files_give_the_same_result(real_data, plainly):
    for path in (*real_data.glob("lung_ct/*"), *real_data.glob("dicom_forms/**/*")):
        with suppress(IsADirectoryError):
            assert outcome(path) == plainly(path), path.name
