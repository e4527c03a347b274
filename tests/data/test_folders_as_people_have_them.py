import os
import struct
import time
import unicodedata
import zlib

import pytest

from patches import load, save, texture, write_patients
from search.storage import read_csv, write_csv


@pytest.fixture
def root(tmp_path):
    return write_patients(tmp_path / "data", {"a": 2, "b": 2})


def reasons(dataset):
    return {file.path.name: file.reason for file in dataset.table.excluded}


def test_what_desktops_and_archives_leave_behind_changes_nothing(root):
    clean = load(root)
    for name in (".DS_Store", "a/Thumbs.db", "b/desktop.ini", "a/._p0_0.png", "__MACOSX/a/._p0_0.png"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("clutter")
    save(root / "__MACOSX/a/p0_0.png", texture(50))
    save(root / "a/.ipynb_checkpoints/p0_0-checkpoint.png", texture(51))
    dataset = load(root)
    assert (dataset.fingerprint, dataset.table.excluded, dataset.table.notes) == (clean.fingerprint, [], ())


def test_extensions_in_any_case_and_names_with_spaces_and_accents(root):
    names = {"p0_x.PNG", "p0_y.Jpeg", "p0_z.TIF", "p0_côté gauche (2).png"}
    for seed, name in enumerate(sorted(names), 100):
        save(root / "a" / name, texture(seed))
    assert names < {sample.path.name for sample in load(root).samples}


def test_spellings_of_a_class_folder_are_one_class(tmp_path):
    folders = ["Bénin", unicodedata.normalize("NFD", "Bénin "), "clear cell", "Clear\u00a0cell "]
    root = write_patients(tmp_path / "data", dict(zip(folders, (2, 1, 2, 1), strict=True)))
    dataset = load(root)
    assert (dataset.table.classes, len(dataset.samples)) == (("Bénin", "clear cell"), 12)


def test_a_patient_is_one_however_the_accent_is_stored(root):
    save(root / "a/Zoé_1.png", texture(101))
    save(root / unicodedata.normalize("NFD", "a/Zoé_2.png"), texture(102))
    assert [sample.patient for sample in load(root, "^([^_]+)_").samples].count("ZOÉ") == 2


def test_classes_named_like_missing_values_and_formulas_survive_a_csv(tmp_path):
    dataset = load(write_patients(tmp_path / "data", {"NA": 1, "None": 1, "nan": 1, "=1+1": 1}))
    assert dataset.table.classes == ("=1+1", "NA", "nan", "None")
    write_csv(tmp_path / "out.csv", [["label"], *([name] for name in dataset.table.classes)])
    assert (tmp_path / "out.csv").read_text().split()[1] == "'=1+1"
    assert tuple(row["label"] for row in read_csv(tmp_path / "out.csv")) == dataset.table.classes


def test_a_linked_image_has_the_class_and_patient_of_the_link(root, tmp_path):
    (root / "b/p9_0.png").symlink_to(save(tmp_path / "archive/a/p0_7.png", texture(109)))
    (root / "b/p9_1.png").symlink_to(root / "b/p9_1.png")
    dataset = load(root)
    assert (dataset.samples[-1].label, dataset.samples[-1].patient) == ("b", "P9")
    assert reasons(dataset) == {"p9_1.png": "a broken link, or not a regular file"}


def test_nothing_is_written_to_the_data(root):
    paths = [root, *root.rglob("*")]
    for path in paths:
        path.chmod(0o555)
    before = [path.stat().st_mtime_ns for path in paths]
    try:
        assert len(load(root).samples) == 8
        assert [path.stat().st_mtime_ns for path in paths] == before
    finally:
        for path in paths:
            path.chmod(0o755)


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read anything")
def test_a_file_that_may_not_be_read_is_listed(root):
    (root / "a/p0_0.png").chmod(0)
    assert "Permission denied" in reasons(load(root))["p0_0.png"]


def test_an_empty_folder_is_no_class(root):
    (root / "c").mkdir()
    (root / "c/.DS_Store").touch()
    table = load(root).table
    assert (table.classes, table.notes) == (
        ("a", "b"),
        ("These folders are empty, and so are not classes: c.",),
    )


def test_masks_and_truncated_images_are_listed(root):
    save(root / "a/p0_0_mask.png", texture(101)[..., 0])
    whole = save(root / "a/p0_cut.jpg", texture(102))
    whole.write_bytes(whole.read_bytes()[:-300])
    dataset = load(root)
    assert len(dataset.samples) == 8
    assert reasons(dataset) == {
        "p0_0_mask.png": "a segmentation mask, by its name or folder",
        "p0_cut.jpg": "truncated or damaged image",
    }


def test_an_image_linked_into_a_second_class_is_in_neither(root):
    (root / "b/p0_0.png").symlink_to(root / "a/p0_0.png")
    dataset = load(root)
    assert (len(dataset.samples), reasons(dataset)) == (7, {"p0_0.png": "the same image is labelled a, b"})


def test_an_image_over_the_limit_is_left_out_without_being_decoded(root):
    png = (root / "a/p0_0.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 9_000, 9_000) + png[24:29]
    (root / "a/p0_huge.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    started = time.process_time()
    assert "80,000,000" in reasons(load(root))["p0_huge.png"]
    assert time.process_time() - started < 2
