import io
import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError
from pydicom import Dataset, uid

from dicom_files import dataset
from search.inference.images import UnreadableImage, decode
from search.space.data import DataSettings

RAMP = np.arange(400, dtype=np.uint16).reshape(20, 20)
UNITS = np.array([[-1000, -160, 40, 240]], np.int16)


def encoded(image):
    file = io.BytesIO()
    image.save_as(file, enforce_file_format=True)
    return file.getvalue()


def shown(pixels, modality="CT", frame=0, window="auto", **tags):
    return decode(encoded(dataset(pixels, modality, **tags)), frame, window)


def item(**tags):
    result = Dataset()
    result.update(tags)
    return [result]


def test_ct_depends_on_hounsfield_units_alone():
    plain = shown(UNITS)
    assert plain[0, :, 1].tolist() == [0, 0, 128, 255]
    stored = ((UNITS + 1024) * 2).astype(np.uint16)
    other = shown(stored, RescaleSlope=0.5, RescaleIntercept=-1024, WindowCenter=-600, WindowWidth=1500)
    np.testing.assert_array_equal(other, plain)


@pytest.mark.parametrize(("fill", "tags"), [(-3024, {}), (-1024, {}), (9000, {"PixelPaddingValue": 9000})])
def test_the_corners_of_a_ct_look_like_air(fill, tags):
    pixels = shown(np.array([[fill, -1000, 40]], np.int16), **tags)
    np.testing.assert_array_equal(pixels[0, 0], pixels[0, 1])


@pytest.mark.parametrize("window", ["soft_tissue", "40/400"])
def test_one_ct_window_is_grey(window):
    assert shown(UNITS, window=DataSettings(ct_window=window).ct_window)[0, 2].tolist() == [128] * 3


@pytest.mark.parametrize("window", ["lungs", "40/0"])
def test_wrong_windows_are_refused_in_the_space(window):
    with pytest.raises(ValidationError, match="CENTRE/WIDTH"):
        DataSettings(ct_window=window)


def test_enhanced_frames_have_their_own_rescale():
    groups = [
        item(PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=offset))[0]
        for offset in (0, -100)
    ]
    frames = np.stack([UNITS * 0, UNITS + 100])
    np.testing.assert_array_equal(
        shown(frames, frame=1, PerFrameFunctionalGroupsSequence=groups), shown(UNITS)
    )


@pytest.mark.parametrize("modality", ["MR", "DX"])
def test_gain_windows_and_hot_pixels_do_not_matter(modality):
    hot = RAMP * 8
    hot[-1, -1] = 60_000
    np.testing.assert_allclose(
        shown(hot, modality, WindowCenter=9, WindowWidth=5), shown(RAMP, modality), atol=1
    )


def test_monochrome1_is_inverted():
    inverse = shown(399 - RAMP, "DX", PhotometricInterpretation="MONOCHROME1")
    np.testing.assert_allclose(inverse, shown(RAMP, "DX"), atol=1)


def test_other_modalities_are_shown_as_the_file_says():
    assert shown(RAMP, "OT", WindowCenter=[100, 0], WindowWidth=[200, 1])[[0, 5, 10], 0, 0].tolist() == [
        0,
        128,
        255,
    ]


def test_pet_is_shown_in_standardised_uptake():
    def pet(becquerels_per_ml, kilograms, time):
        drug = item(
            RadionuclideTotalDose=400e6, RadionuclideHalfLife=3600, RadiopharmaceuticalStartTime="233000"
        )
        tags = {
            "PatientWeight": kilograms,
            "SeriesTime": time,
            "RadiopharmaceuticalInformationSequence": drug,
        }
        pixels = np.array([[0, becquerels_per_ml]], np.uint16)
        return shown(pixels, "PT", Units="BQML", DecayCorrection="START", **tags)[0, 1, 0]

    assert pet(4800, 50, "233000") == pet(1200, 100, "003000") == round(255 * (0.6 / 15) ** 0.5)
    assert shown(RAMP, "PT").max() == 255


def test_colour():
    colours = np.random.default_rng(0).integers(0, 256, (4, 4, 3), np.uint8)
    image = dataset(RAMP, "US")
    image.set_pixel_data(colours, "RGB", 8)
    np.testing.assert_array_equal(decode(encoded(image)), colours)


def test_deflated_and_bare_files():
    image = dataset(UNITS)
    image.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    np.testing.assert_array_equal(decode(encoded(image)), shown(UNITS))
    bare, file = dataset(UNITS), io.BytesIO()
    del bare.file_meta
    bare.save_as(file, implicit_vr=True)
    np.testing.assert_array_equal(decode(file.getvalue()), shown(UNITS))


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_damage_is_reported_without_header_values():
    content = encoded(dataset(RAMP, PatientID="SECRET"))
    for length in range(132, len(content), 37):
        with pytest.raises(UnreadableImage, match="truncated") as error:
            decode(content[:length])
        assert "SECRET" not in str(error.value)
    with pytest.raises(UnreadableImage, match="no such frame"):
        decode(content, 1)
    with pytest.raises(UnreadableImage, match="limit"):
        shown(RAMP, Rows=60_000, Columns=60_000)


def test_a_users_module_called_dl_is_left_alone(tmp_path):
    (tmp_path / "dl.py").write_text("print('mine')")
    code = "import search.data.readers.dicom; print('loaded'); import dl"
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert run.stdout.split() == ["loaded", "mine"]


@pytest.mark.parametrize(("pattern", "encodings", "frames"), [("emri_small*", 5, 10), ("693*", 2, 1)])
def test_encodings_of_one_image_give_the_same_pixels(real_data, pattern, encodings, frames):
    contents = [path.read_bytes() for path in (real_data / "dicom_forms").glob(pattern)]
    assert len(contents) == encodings
    for frame in range(frames):
        assert len({decode(content, frame).tobytes() for content in contents}) == 1


def test_both_lookup_tables_give_the_test_card(real_data):
    cards = [
        decode((real_data / "dicom_forms" / name).read_bytes()) for name in ("mlut_18.dcm", "vlut_04.dcm")
    ]
    np.testing.assert_allclose(*cards, atol=2)
