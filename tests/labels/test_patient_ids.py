import re

import pytest

from search.errors import InputError


def patients(result):
    return [sample.patient for sample in result.samples]


@pytest.mark.parametrize(
    ("first", "second", "patient"),
    [
        ("TCGA-CS-4941-01Z-00-DX1.png", "tcga_cs_4941_19960909/11.png", "TCGA-CS-4941"),
        ("C3L-00004-21.png", "c3l_00004_26.png", "C3L-00004"),
        ("01BR001-a.png", "01BR001-b.png", "01BR001"),
        ("SOB_B_A-14-22549AB-40-001.png", "SOB_B_A-14-22549CD-400-002.png", "14-22549"),
    ],
)
def test_well_known_namings(labelled, first, second, patient):
    result = labelled([f"a/{first}", f"b/{second}"])
    assert patients(result) == [patient, patient]
    assert patient not in result.patients_from


def test_our_tiles_belong_to_their_slide(labelled):
    result = labelled(["a/s1__x0_y0.png", "a/s1__x224_y0.png", "b/TCGA-CR-7395-01A.ab12__x0_y0.jpg"])
    assert patients(result) == ["S1", "S1", "TCGA-CR-7395"]
    assert [sample.slide for sample in result.samples] == ["s1", "s1", "TCGA-CR-7395-01A.ab12"]
    assert result.level == "slide"


def test_slides_read_directly(labelled):
    names = ["a/s1.svs", "a/s1.svs", "b/TCGA-CR-7395-01A.svs"]
    result = labelled([(name, {"modality": "SM", "slide": name}) for name in names])
    assert (patients(result), result.level) == (["S1", "S1", "TCGA-CR-7395"], "slide")


def test_slides_that_evidently_share_a_patient_are_not_taken_for_two(labelled):
    with pytest.raises(InputError, match="seem to be of one patient"):
        labelled(["a/patient_017_node_1__x0_y0.png", "b/patient_017_node_2__x0_y0.png"])


@pytest.mark.parametrize(
    ("pattern", "expected", "slides"),
    [
        (r"^(\w\d+)_", ["P07", "P07", "P7"], [None] * 3),
        (r"[pP]\d+", ["P07", "P07", "P7"], [None] * 3),
        (r"/(site\d)/", ["SITE1", "SITE1", "SITE2"], [None] * 3),
        (r"(?P<slide>\w\d+_s\d)", ["P07_S1", "P07_S2", "P7_S1"], ["P07_S1", "P07_S2", "P7_S1"]),
        (r"(\w)(?P<patient>\d+)_(?P<slide>s\d)", ["07", "07", "7"], ["07/S1", "07/S2", "7/S1"]),
    ],
)
def test_patterns(labelled, pattern, expected, slides):
    result = labelled(["a/site1/p07_s1.png", "b/site1/P07_s2.png", "b/site2/p7_s1.png"], patient=pattern)
    assert patients(result) == expected
    assert [sample.slide for sample in result.samples] == slides


def test_files_that_the_pattern_misses_get_no_patient_of_their_own(labelled):
    files = [f"{'ab'[n % 2]}/{n}_x.png" for n in range(20)]
    result = labelled([*files, "a/odd.png"], patient=r"^(\d+)_")
    assert [file.path.name for file in result.excluded] == ["odd.png"]
    with pytest.raises(InputError, match="no ID for 1 of the 3"):
        labelled([*files[:2], "a/odd.png"], patient=r"^(\d+)_")


@pytest.mark.parametrize(("pattern", "message"), [("(", "not a valid regular"), ("zzz", "matches no file")])
def test_bad_patterns(labelled, pattern, message):
    with pytest.raises(InputError, match=message):
        labelled(["a/1.png", "b/2.png"], patient=pattern)


def test_none_leaves_even_known_patients_out(labelled):
    result = labelled(["a/TCGA-CS-4941.png", "b/2.png"], patient="None")
    assert (patients(result), result.patients_from) == ([None, None], None)


@pytest.mark.parametrize(
    "layout", ["{c}/{p}_idx5_x{n}.png", "{c}/img_{p}_{n}.png", "{c}/person {p}/{p}{n}.png"]
)
def test_the_suggested_pattern_works(labelled, layout):
    files = [layout.format(c="ab"[p % 2], p=p, n=n) for p in range(8) for n in range(3)]
    with pytest.raises(InputError, match="--patient none") as refusal:
        labelled(files)
    pattern = re.search(r"suggest --patient '(.+?)',", str(refusal.value))[1]
    assert len(set(patients(labelled(files, patient=pattern)))) == 8


def test_serial_numbers_and_classes_are_not_suggested(labelled):
    with pytest.raises(InputError) as refusal:
        labelled([f"grade{grade}/grade{grade}_{n}.png" for grade in range(5) for n in range(9)])
    assert "suggest" not in str(refusal.value)


def test_anonymous_scans_are_refused(labelled):
    with pytest.raises(InputError, match="PatientID is blank"):
        labelled([(f"{name}/IM1", {"modality": "CT", "slide": name}) for name in "ab"])
