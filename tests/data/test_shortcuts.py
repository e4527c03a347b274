import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from patches import load, save, texture
from search.api.caveats import caveats
from search.api.results import DataSummary, summarise
from search.data import shortcuts
from search.data.dataset import Dataset
from search.data.labels import label
from search.data.pixels import PixelStore
from search.data.samples import Found, Sample
from search.space.choosing import DecisionSettings
from search.space.data import DataSettings
from search.space.schema import SplitSettings
from search.splits.splitting import split

ROOT = Path("/study/images")


def described(names, shapes=(50, 50), tables=(), modalities=None, patient=r"^([^_]+)_"):
    """The arguments of `find`, for files that need not exist."""
    modalities = modalities or [None] * len(names)
    paths = [ROOT / name for name in names]
    samples = [Sample(path, path, modality=kind) for path, kind in zip(paths, modalities, strict=True)]
    table = label(Found(samples), ROOT, tables, None, patient, DataSettings())
    rows = np.arange(len(names))
    store = PixelStore(ROOT, 50, rows, np.broadcast_to(shapes, (len(names), 2)), rows, {})
    labels = np.array([table.classes.index(sample.label) for sample in table.samples])
    groups = np.unique([sample.patient for sample in table.samples], return_inverse=True)[1]
    return Dataset(ROOT, table, store, rows), labels, groups


def traits(*arguments, **options):
    return [shortcut.trait for shortcut in shortcuts.find(*described(*arguments, **options))]


def files(name, patients=40):
    return [f"{'ab'[n % 2]}/{name(n)}" for n in range(patients)]


PLAIN = files(lambda n: f"p{n}_0.png")


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        (PLAIN, {}, []),
        (PLAIN, {"shapes": [(50 + n % 2, 50) for n in range(40)]}, ["image size"]),
        (PLAIN, {"shapes": [(200 + 100 * (n % 2) + n, 300) for n in range(40)]}, ["image size"]),
        (PLAIN, {"shapes": [(200 + n, 300) for n in range(40)]}, []),
        (PLAIN, {"modalities": ["CT", "MR"] * 20}, ["modality"]),
        (files(lambda n: f"p{n}_0.{('png', 'JPG')[n % 2]}"), {}, ["file format"]),
        (files(lambda n: f"p{n}_0.{('jpeg', 'JPG')[n % 2]}"), {}, []),
        (files(lambda n: f"p{n}_0.{('png', 'jpg')[n % 2]}", 8), {}, []),
        (PLAIN + [f"a/p{n}_1.png" for n in range(0, 40, 2)], {}, ["the number of images a patient"]),
        (files(lambda n: f"TCGA-A{n % 4}-{n:04}_0.png"), {}, ["the TCGA source site"]),
        (files(lambda n: f"TCGA-{n:02}-0001_0.png"), {}, []),
        (
            files(lambda n: f"C3L-{n:05}_0.png" if n % 2 else f"p{n}_0.png"),
            {},
            ["the collection (TCGA, CPTAC or other)"],
        ),
    ],
)
def test_what_gives_the_label_away(names, options, expected):
    assert traits(names, **options) == expected


def table(path, patients):
    path.write_text("patient,label\n" + "".join(f"p{n},{'ab'[n % 2]}\n" for n in patients))
    return path


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        (lambda n: ("leeds", "york")[n % 2], ["the sub-folder"]),
        (lambda n: f"all/{'train' if n < 30 else 'test'}/{('leeds', 'york')[n % 2]}", ["the sub-folder"]),
        (lambda n: "AB"[n % 2], []),
        (lambda n: ("benign", "malignant")[n % 2], []),
        (lambda n: f"p{n}", []),
    ],
)
def test_folders_count_unless_they_are_the_classes(tmp_path, folder, expected):
    names = [f"{folder(n)}/p{n}_0.png" for n in range(40)]
    assert traits(names, tables=[table(tmp_path / "t.csv", range(40))]) == expected


def test_a_table_for_each_class_counts(tmp_path):
    tables = [table(tmp_path / f"{first}.csv", range(first, 40, 2)) for first in (0, 1)]
    assert traits([f"p{n}_0.png" for n in range(40)], tables=tables) == [
        "the label table that lists the image"
    ]


def test_one_class_among_several_is_named():
    names = [f"{'abcde'[n % 5]}/p{n}_0.{'tif' if n % 5 == 3 else 'png'}" for n in range(100)]
    assert shortcuts.find(*described(names)) == [shortcuts.Shortcut("file format", "d", 1)]


def test_sites_that_have_both_classes_do_not_hide_those_that_have_one():
    (found,) = shortcuts.find(
        *described(files(lambda n: f"TCGA-A{n % 2 if n < 80 else 9}-{n:04}_0.png", 200))
    )
    assert found.accuracy == pytest.approx(0.7)


def test_many_images_of_a_few_patients_are_no_evidence():
    names = [f"{'ab'[n % 2]}/p{n}_{image}.{('png', 'jpg')[n % 2]}" for n in range(6) for image in range(200)]
    assert traits(names) == []


@pytest.mark.parametrize(("patients", "classes"), [(12, 2), (40, 2), (40, 4), (150, 2), (150, 10)])
def test_shuffled_labels_seldom_warn(patients, classes):
    rng = np.random.default_rng(0)
    sites, formats = rng.integers(patients // 4, size=patients), rng.choice(["png", "jpg"], patients)
    owners = np.repeat(np.arange(patients), rng.integers(1, 6, patients))
    names = [f"c{n % classes}/TCGA-{sites[n]:02}-{n:04}_{k}.{formats[n]}" for k, n in enumerate(owners)]
    dataset, _, groups = described(names, rng.integers(100, 104, (patients, 2))[owners])
    shuffled = (rng.permutation(np.arange(patients) % classes)[groups] for _ in range(100))
    assert sum(bool(shortcuts.find(dataset, labels, groups)) for labels in shuffled) <= 2


def test_a_large_data_set_is_judged_quickly():
    arguments = described([f"{'ab'[n % 2]}/p{n // 50}_{n}.{('png', 'jpg')[n % 2]}" for n in range(100_000)])
    started = time.process_time()
    assert [shortcut.trait for shortcut in shortcuts.find(*arguments)] == ["file format"]
    assert time.process_time() - started < 0.5


def test_warnings_reach_the_notes_and_the_caveats(tmp_path):
    for n in range(20):
        save(tmp_path / f"data/{'ab'[n % 2]}/p{n}_0.png", texture(n, 48 + n % 2))
    divided = replace(split(load(tmp_path / "data"), SplitSettings(), {}), notes=("A note on the split.",))
    summary = summarise(divided, synthetic=False)
    checked = SimpleNamespace(data=summary, plan=SimpleNamespace(test_images=summary.test_images))
    said = caveats(checked, SimpleNamespace(patients={}), DecisionSettings())
    assert said == summary.notes
    assert said[0] == "A note on the split."
    assert "from: image size (100%)." in said[1]
    assert DataSummary(**summary.model_dump(exclude={"warnings"})).warnings == []


def test_the_edge_patches_of_idc_are_no_shortcut(real_data):
    paths = sorted((real_data / "idc_breast").rglob("*.png"))
    shapes = []
    for path in paths:
        with Image.open(path) as image:
            shapes.append((image.height, image.width))
    assert len(set(shapes)) > 1
    assert traits([f"{path.parent.name}/{path.name}" for path in paths], shapes) == []
