import cv2
import numpy as np
import pytest

from patches import load, save, texture, write_patients
from search.data import copies, pixels
from search.data.samples import Sample


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("same.png", lambda image: image),
        ("flipped.png", np.fliplr),
        ("turned.png", np.rot90),
        ("transposed.jpg", lambda image: image.transpose(1, 0, 2)),
        ("enlarged.jpg", lambda image: cv2.resize(image[::-1], (96, 96))),
    ],
)
def test_a_copy_is_linked_to_its_original_and_to_nothing_else(tmp_path, name, change):
    root = write_patients(tmp_path / "data", {"a": 10, "b": 10})
    save(root / "a" / f"p99_{name}", change(texture([0, 0])))
    dataset = load(root)
    cluster = {sample.path.name: n for sample, n in zip(dataset.samples, dataset.copies, strict=True)}
    assert cluster[f"p99_{name}"] == cluster["p0_0.png"]
    assert len(set(cluster.values())) == 40


@pytest.mark.parametrize("folder", ["lgg_mri", "idc_breast"])
def test_real_images_of_different_patients_are_not_copies_but_recompressed_flips_are(
    real_data, folder, tmp_path
):
    files = sorted((real_data / folder).rglob("*.png"))[::3]
    images = [pixels.read(Sample(path, path), "auto") for path in files]
    flipped = [save(tmp_path / f"{n}.jpg", np.fliplr(image)) for n, image in enumerate(images[:100])]
    images += [pixels.read(Sample(path, path), "auto") for path in flipped]
    cluster = copies.cluster(np.array([copies.thumbnail(image) for image in images]), np.arange(len(images)))
    owners = [path.name[:12] if folder == "lgg_mri" else path.name.split("_")[0] for path in files]
    assert len(set(zip(cluster, owners, strict=False))) == len(set(cluster[: len(files)]))
    assert (cluster[:100] == cluster[len(files) :]).mean() >= 0.95
