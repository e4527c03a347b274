import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from patches import load, reading, save, texture, write_patients
from search.data.finding import find
from search.errors import InputError


@pytest.fixture
def root(tmp_path):
    return write_patients(tmp_path / "data", {"a": 3, "b": 3})


def reasons(dataset):
    return {file.path.name: file.reason for file in dataset.table.excluded}


def test_the_store_holds_each_samples_pixels_whatever_its_format_and_size(root):
    save(root / "a/p0_wide.BMP", texture(100)[:1])
    save(root / "b/p3_grey.tif", texture(101)[..., 0])
    dataset = load(root)
    rows = {sample.path.name: row for sample, row in zip(dataset.samples, dataset.rows, strict=True)}
    pixels = np.load(dataset.store.path)
    assert pixels.shape == (14, 48, 48, 3)
    assert (pixels[rows["p4_1.png"]] == texture([4, 1])).all()
    assert (pixels[rows["p3_grey.tif"]] == texture(101)[..., :1]).all()
    assert (pixels[rows["p0_wide.BMP"]] == texture(100)[:1]).all()


def test_images_are_decoded_again_only_when_one_changes(root):
    said = []
    first, second = load(root, say=said.append), load(root, say=said.append)
    assert (len(said), second.fingerprint) == (1, first.fingerprint)
    save(root / "a/p0_0.png", texture(100))
    assert load(root, say=said.append).fingerprint != first.fingerprint
    assert len(said) == 2


def test_the_fingerprint_and_the_store_follow_content_not_place(root):
    before = load(root)
    after = load(root.rename(root.with_name("moved")))
    assert (after.fingerprint, after.store.path) == (before.fingerprint, before.store.path)


def test_unusable_files_are_left_out_with_their_reason(root):
    (root / "a/p0_cut.png").write_bytes((root / "a/p0_0.png").read_bytes()[:200])
    (root / "a/p0_notes.docx").write_text("notes")
    save(root / "a/p0_white.png", np.full((48, 48, 3), 255, np.uint8))
    save(root / "b/p3_twin.png", texture([1, 0]))
    for clutter in (".DS_Store", "Thumbs.db", "._p0_0.png"):
        (root / "a" / clutter).write_text("clutter")
    dataset = load(root)
    assert reasons(dataset) == {
        "p0_cut.png": "truncated or damaged image",
        "p0_notes.docx": "not a PNG, JPEG, TIFF, BMP, slide or DICOM file",
        "p0_white.png": "blank: one colour throughout",
        "p1_0.png": "the same image is labelled a, b",
        "p3_twin.png": "the same image is labelled a, b",
    }
    assert len(dataset.samples) == 11


def test_links_are_followed_but_not_in_circles(root, tmp_path):
    (root / "c").symlink_to(write_patients(tmp_path / "elsewhere", {".": 1}, first=9))
    (root / "a/loop").symlink_to(root)
    (root / "a/gone.png").symlink_to(tmp_path / "nothing")
    found = find([root], reading(tmp_path))
    assert len(found.samples) == 14
    assert {file.path.name for file in found.excluded} == {"loop", "gone.png"}


def test_a_folder_without_images_is_refused(tmp_path):
    (tmp_path / "data").mkdir()
    with pytest.raises(InputError, match="no usable images"):
        load(tmp_path / "data")


@pytest.mark.parametrize("suffix", [".npy", ".npz"])
@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_store_that_lost_a_file_is_built_again(root, suffix, lose):
    path = load(root).store.path
    before = np.load(path)
    lose(next(path.parent.glob(f"*{suffix}")))
    np.testing.assert_array_equal(np.load(load(root).store.path), before)


def test_using_a_store_marks_it(root):
    files = list(load(root).store.path.parent.iterdir())
    for path in files:
        os.utime(path, (1, 1))
    load(root)
    assert all(path.stat().st_mtime > 1 for path in files)


def test_one_store_can_be_built_several_times_at_once(root):
    with ThreadPoolExecutor(4) as pool:
        (path,) = set(pool.map(lambda _: load(root).store.path, range(4)))
    assert sorted(file.suffix for file in path.parent.iterdir()) == [".npy", ".npz"]
    assert np.load(path).any(axis=(1, 2, 3)).all()
