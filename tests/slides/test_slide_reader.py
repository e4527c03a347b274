import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image
from pydicom.uid import (
    CTImageStorage,
    ExplicitVRLittleEndian,
    VLWholeSlideMicroscopyImageStorage,
    generate_uid,
)

from search.data.readers import slides
from search.data.samples import Reading
from search.slides.files import group
from search.slides.heatmap import probability_map
from search.space.data import DataSettings
from search.space.tiles import TileSettings
from search.walking import companion_folder, walk
from slide_files import tissue, write_slide


def read(files, folder, **settings):
    return slides.read(files, Reading(DataSettings(), TileSettings(**settings), folder / "cache"))


def write_dicom_level(path, pixels, series, mpp=0.5, kind=VLWholeSlideMicroscopyImageStorage, **tags):
    """One level of a synthetic DICOM slide, in a single frame."""
    measures, group, level = pydicom.Dataset(), pydicom.Dataset(), pydicom.Dataset()
    measures.PixelSpacing = [mpp / 1000] * 2
    group.PixelMeasuresSequence = [measures]
    level.SharedFunctionalGroupsSequence = [group]
    level.set_pixel_data(pixels, "RGB", 8)
    level.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    level.SOPClassUID, level.SeriesInstanceUID, level.PatientID = kind, series, "P7"
    level.ImageType = ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"]
    level.TotalPixelMatrixRows, level.TotalPixelMatrixColumns = pixels.shape[:2]
    level.NumberOfFrames, level.DimensionOrganizationType = 1, "TILED_FULL"
    level.update(tags)
    level.save_as(path, enforce_file_format=True)
    return path


def test_slides_are_claimed_and_patches_and_radiology_are_not(tmp_path):
    patch = tissue(512, 512)
    tifffile.imwrite(tmp_path / "strips.tif", patch)
    tifffile.imwrite(tmp_path / "tiled.tif", patch, tile=(256, 256))
    write_slide(tmp_path / "pyramidal_patch.tif", patch, mpp=None)
    Image.fromarray(patch).save(tmp_path / "patch.png")
    (tmp_path / "junk.tif").write_bytes(b"junk")
    write_dicom_level(tmp_path / "ct.dcm", patch, generate_uid(), kind=CTImageStorage)
    claimed = {
        write_slide(tmp_path / "slide.tiff", mpp=None),
        write_slide(tmp_path / "small_with_a_scale.tif", patch),
        write_slide(tmp_path / "slide.svs", patch).rename(tmp_path / "slide.SVS"),
        write_slide(tmp_path / "aperio.svs", patch).rename(tmp_path / "aperio.tif"),
        write_dicom_level(tmp_path / "no_suffix", patch, generate_uid()),
    }
    assert set(filter(slides.claims, tmp_path.iterdir())) == claimed


def test_a_dicom_series_is_one_slide_with_its_patient(tmp_path):
    pixels, series = tissue(448, 448), generate_uid()
    files = [
        write_dicom_level(tmp_path / "a.dcm", pixels[::4, ::4].copy(), series, mpp=2),
        write_dicom_level(tmp_path / "b.dcm", pixels, series),
        write_dicom_level(tmp_path / "c.dcm", pixels[:224].copy(), generate_uid()),
    ]
    found = read(files, tmp_path)
    assert not found.excluded
    assert [sample.slide for sample in found.samples] == ["b"] * 4 + ["c"] * 2
    assert {(sample.patient, sample.modality) for sample in found.samples} == {("P7", "SM")}


@pytest.mark.parametrize(("patient", "names"), [("Anonymous", "AAA"), ("", "AAA"), ("SITE", "ABC")])
def test_an_anonymisers_id_is_no_slides_patient(tmp_path, patient, names):
    files = [
        write_dicom_level(
            tmp_path / f"{n}.dcm", tissue(64, 64), generate_uid(), PatientID=patient, PatientName=name
        )
        for n, name in enumerate(names)
    ]
    assert [slide.patient for slide in group(files)] == [None] * 3


def test_an_mrxs_folder_is_part_of_its_slide(tmp_path):
    (tmp_path / "a.mrxs").touch()
    inside = write_slide(tmp_path / "a/inner.svs", tissue(64, 64))
    assert companion_folder(tmp_path / "a.mrxs") == inside.parent
    assert companion_folder(inside) is None
    assert list(walk(tmp_path, print)) == [tmp_path / "a.mrxs"]


def test_namesakes_get_their_own_names_and_each_setting_its_own_cache(tmp_path):
    files = [write_slide(tmp_path / name, tissue(224, 224)) for name in ("x/a.svs", "y/a.svs", "y/b.svs")]
    found = read([*files, tmp_path / "gone.svs"], tmp_path)
    assert [sample.slide for sample in found.samples] == ["x/a.svs", "y/a.svs", "b"]
    assert [sample.source for sample in found.samples] == files
    assert [(one.path.name, one.reason) for one in found.excluded] == [("gone.svs", "the file is missing")]
    written = [sample.path.stat().st_mtime_ns for sample in found.samples]
    assert len(read(files, tmp_path, tile_size=112).samples) == 12
    assert [sample.path.stat().st_mtime_ns for sample in read(files, tmp_path).samples] == written


def test_the_map_colours_each_tile_where_it_lies(tmp_path):
    slide = write_slide(tmp_path / "a.svs", tissue(448, 896), mpp=0.25)
    tiles = [sample.path for sample in read([slide], tmp_path).samples]

    def yellow_halves(probabilities):
        picture = probability_map(slide, tiles, np.array(probabilities), ("normal", "tumour"))
        return [picture.getpixel((x, 400))[1] > picture.getpixel((x, 400))[2] for x in (680, 720)]

    assert yellow_halves([[1, 0], [0.1, 0.9]]) == [True, False]
    assert yellow_halves([[0.9, 0.1], [0, 1]]) == [False, True]


def test_a_cached_slide_is_marked_when_used_and_cut_again_when_gone(tmp_path):
    slide = write_slide(tmp_path / "a.svs")
    samples = read([slide], tmp_path).samples
    os.utime(folder := samples[0].path.parent, (1, 1))
    read([slide], tmp_path)
    assert folder.stat().st_mtime > 1
    shutil.rmtree(folder)
    assert read([slide], tmp_path).samples == samples
    assert all(sample.path.exists() for sample in samples)


def test_those_who_want_one_slide_at_once_cut_it_once(tmp_path):
    slide, said = write_slide(tmp_path / "a.svs"), []
    reading = Reading(DataSettings(), TileSettings(), tmp_path / "cache", said.append)
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda _: slides.read([slide], reading), range(3)))
    assert found[0] == found[1] == found[2]
    assert (len(said), len(found[0].samples)) == (1, 9)
