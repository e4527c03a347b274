import pytest

from search.choosing.calibration import aim
from search.errors import InputError
from search.space.choosing import DecisionSettings

STAGES = ["Stage IA", "IB", "stage ii", "IIIA", "IIIC1", "IV"]


@pytest.fixture
def of_labels(labelled):
    def run(labels, column="stage", **settings):
        table = f"patient\t{column}\n" + "".join(f"p{n}\t{label}\n" for n, label in enumerate(labels))
        return labelled([f"p{n}.png" for n in range(len(labels))], table, **settings)

    return run


@pytest.mark.parametrize(
    "spelling", ["Stage IIIA", "STAGE III", "iiib", "3", "3.0", "stage 3a", "pIIIC1", "Stage_III-B", "\u2162"]
)
def test_spellings_of_a_stage(of_labels, spelling):
    result = of_labels([spelling, "IV", "Stage 0is"])
    assert (result.samples[0].label, result.classes, result.ordered) == ("III", ("0", "III", "IV"), True)


def test_sub_stages(of_labels):
    assert of_labels(STAGES, sub_stages=True).classes == ("IA", "IB", "II", "IIIA", "IIIC1", "IV")


@pytest.mark.parametrize("sub_stages", [False, True])
def test_merged_stages_keep_their_order(of_labels, sub_stages):
    result = of_labels(STAGES, merge={"local": ["I", "Stage 2"], "far": ["III", "IV"]}, sub_stages=sub_stages)
    assert (result.classes, result.ordered) == (("local", "far"), True)
    assert [sample.label for sample in result.samples] == ["local"] * 3 + ["far"] * 3


def test_interleaved_merges_have_no_order(of_labels):
    assert not of_labels(STAGES, merge={"odd": ["I", "III"], "even": ["II", "IV"]}).ordered


def test_drop(of_labels):
    result = of_labels([*STAGES, "I/II NOS"], drop=["IV", "i/ii nos"])
    assert (result.classes, result.ordered, len(result.excluded)) == (("I", "II", "III"), True, 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"drop": ["IIII"]}, "data.drop: there is no class 'IIII'. Did you mean 'III'"),
        ({"merge": {"a": ["I", "II"], "b": ["II"]}}, "already merged"),
        ({"drop": ["IIIA"]}, "sub_stages"),
        ({"drop": ["I", "II", "III"]}, "two classes"),
    ],
)
def test_wrong_rules(of_labels, settings, message):
    with pytest.raises(InputError, match=message):
        of_labels(STAGES, **settings)


@pytest.mark.parametrize(
    ("column", "classes", "ordered"),
    [
        ("label", ("grade0", "grade2", "grade10"), True),
        ("label", ("G2", "G3"), True),
        ("label", ("benign", "Gleason 3", "Gleason 4"), True),
        ("gleason", ("3+3", "3+5", "4+4", "5+3", "4+5"), True),
        ("label", ("low grade", "intermediate grade", "high grade"), True),
        ("t_stage", ("T1a", "T1b", "T2"), True),
        ("grade", ("1", "2", "3"), True),
        ("label", ("1", "2", "3"), False),
        ("label", ("class2", "class10"), False),
    ],
)
def test_natural_order(of_labels, column, classes, ordered):
    result = of_labels(classes[::-1], column)
    assert (result.classes, result.ordered) == (classes, ordered)


def test_spellings_of_a_grade(of_labels):
    assert of_labels(["G2", "G2", "2", "Grade II", "G3"], "grade").classes == ("G2", "G3")


@pytest.mark.parametrize("healthy", ["normal", "No_Tumor", "non-IDC", "HPV negative", "control"])
def test_the_class_to_detect_is_the_other_one(healthy):
    assert aim("roc_auc", DecisionSettings(), ("abnormal", healthy), False).positive == 0


def test_the_class_to_detect_may_be_spelt_another_way():
    settings = DecisionSettings(positive="Le\u0301sion_a")
    assert aim("roc_auc", settings, ("l\u00e9sion a", "other"), False).positive == 0


@pytest.mark.parametrize(
    ("first", "ordered"), [("control", True), ("no tumour", True), ("not graded", False)]
)
def test_only_a_plainly_healthy_class_comes_before_the_grades(labelled, first, ordered):
    assert labelled([f"{name}/1.png" for name in (first, "G1", "G2")], patient="none").ordered == ordered
