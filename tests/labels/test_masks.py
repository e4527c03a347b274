import pytest

from patches import reading
from search.data.finding import find
from search.data.readers.masks import REASON


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        (["a/x.jpg"], [f"a/x{end}.png" for end in ("_mask", "_mask_1", "-seg", "_Segmentation", "_gt")]),
        (["a/benign (1).png"], ["a/benign (1)_mask.png"]),
        (["a/images/1.png", "b/Images/2.png"], ["a/masks/one.png", "b/Masks/deep/2.png"]),
        (["images/a/img_1.jpg", "images/b/img_2.jpg"], ["masks/a/mask_1.png", "masks/b/mask_2.png"]),
        (["mask/1.png", "no_mask/1.png"], []),
        (["mask/1.png", "images/2.png"], []),
        (["a/x_mask.png", "b/x.png", "b/xseg.png"], []),
    ],
)
def test_masks_are_left_out_and_look_alikes_stay(tmp_path, images, masks):
    for name in images + masks:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = find([tmp_path], reading(tmp_path))
    assert {sample.path for sample in found.samples} == {tmp_path / name for name in images}
    assert {file.path: file.reason for file in found.excluded} == {tmp_path / name: REASON for name in masks}
