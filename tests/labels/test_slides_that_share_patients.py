import hashlib
import re
import uuid

import pytest

from search.data.labels.patients import FROM_SLIDES
from search.errors import InputError


@pytest.fixture(params=["slides", "tiles"])
def files(request):
    """Two samples of each slide, as the slide reader or `search tile` gives them."""

    def samples(slide):
        if request.param == "slides":
            return [(f"{slide}.svs", {"modality": "SM", "slide": slide})] * 2
        name = slide.rpartition("/")[2]
        return [f"{slide}/{name}__x{x}_y0.png" for x in (0, 224)]

    return lambda slides: [sample for slide in slides for sample in samples(slide)]


def count(result):
    return len({sample.patient for sample in result.samples})


def offered(labelled, *arguments):
    with pytest.raises(InputError, match="seem to be of one patient") as refusal:
        labelled(*arguments)
    return re.findall(r"--patient '(.+)'", str(refusal.value))


@pytest.mark.parametrize(
    "layout",
    [
        "{c}/S20-b100{p}/S20-b100{p}_{b}1",
        "train/{c}/{p}/scan{p}{n}",
        "{c}/site/{p}/{b}/scan{p}{n}",
        "{c}/S20-b100{p}_{b}1",
        "{c}/S20-1{p}-{n}",
        "{c}/104{p}{b}",
        "{c}/P{p}_{b}_{n}_HE",
        "{c}/S20-100{p} {b}1 - 2020-01-0{n} 12.0{p}.00",
        "{c}/90{p}{n}_K{p}_{b}",
        "{c}/patient_{p}_node_{n}",
    ],
)
def test_both_offered_patterns_work(labelled, files, layout):
    data = files(layout.format(c="ab"[p % 2], p=p, b="ABC"[n], n=n) for p in range(8) for n in range(3))
    grouped, apart = (labelled(data, patient=pattern) for pattern in offered(labelled, data))
    assert (count(grouped), grouped.level, grouped.excluded) == (8, "slide", [])
    assert (count(apart), apart.level, apart.patients_from) == (24, "slide", FROM_SLIDES)


def test_one_patients_folder_among_loose_slides(labelled, files):
    data = files(["a/one", "a/two", "b/three", "b/P7/left", "b/P7/right"])
    assert [count(labelled(data, patient=pattern)) for pattern in offered(labelled, data)] == [4, 5]


def test_namesakes_can_be_stated_to_be_different_patients(labelled):
    slides = [f"{'ab'[p % 2]}/{p}/{block}.svs" for p in range(4) for block in "AB"]
    data = [(slide, {"modality": "SM", "slide": slide}) for slide in slides]
    assert [count(labelled(data, patient=pattern)) for pattern in offered(labelled, data)] == [4, 8]


def test_patients_folders_with_labels_from_a_table(labelled, files):
    data = files(f"K{p}/scan{p}{n}" for p in range(4) for n in range(2))
    table = "slide,label\n" + "".join(f"scan{p}{n},{'xy'[n]}\n" for p in range(4) for n in range(2))
    assert [count(labelled(data, table, patient=p)) for p in offered(labelled, data, table)] == [4, 8]


@pytest.mark.parametrize(
    "layout",
    [
        "{c}/{c}_{k:03}",
        "{c}/{c}_{k:03}_HE",
        "{c}/biopsy{n}",
        "{c}/{hash}",
        "{c}/{hash:.8}",
        "{c}/{uuid}",
        "{c}/{uuid}/{hash}",
        "{c}/svs/slide {n}",
        "{side}/{c}/{n}",
        "{c}/{side}/{n}",
        "{c}/S2{year}-{n:05}",
        "{c}/{organ}_{n:03}",
        "grade{grade}/grade{grade}_{n}",
    ],
)
def test_plain_sets_need_no_option(labelled, files, layout):
    def slide(n):
        digest = hashlib.sha256(bytes([n])).hexdigest()[:32]
        names = {"c": ("normal", "tumor")[n % 2], "side": "train" if n < 40 else "test"}
        names["organ"] = ("lung", "colon", "skin", "liver", "bone")[n % 5]
        return layout.format(
            n=n, k=n // 2, hash=digest, uuid=uuid.UUID(digest), year=n % 5, grade=n % 5, **names
        )

    result = labelled(files(map(slide, range(60))))
    assert (count(result), result.level) == (60, "slide")
    assert "Each slide counts as one patient" in result.notes[-1]
