import pytest

from search.errors import InputError
from search.promotion.policy import load_policy
from search.space import documents
from search.space.schema import Space

CLEAN = "# Kidney\nmodel: rccgnet\ntime: 10m\nsplits:\n  folds: 5\ndata:\n  drop: [late stage, '007']\n"


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "mine.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def space(path):
    return documents.validate(Space, documents.read_mapping(path), path.name)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(" ", "\u00a0"),
        CLEAN.replace("time", "\u200btime"),
        CLEAN.replace("'007'", "007"),
        CLEAN.replace("5", "05"),
    ],
)
def test_what_looks_the_same_reads_the_same(saved, text):
    assert space(saved(text)) == space(saved(CLEAN))


def test_class_names_need_no_brackets_or_quotation_marks(saved):
    data = space(saved("data: {drop: 0, merge: {a: III, b: [true, NA, None, 01]}}")).data
    assert (data.drop, data.merge) == (("0",), {"a": ("III",), "b": ("True", "NA", "None", "01")})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("  folds", "\tfolds"), r"line 5 \(folds: 5\): Use spaces"),
        (f"```yaml\n{CLEAN}```\n", "line 1 .* backticks"),
        (CLEAN.replace("time: ", "time:"), r"line 3 \(time:10m\): .* a colon and a space"),
        (CLEAN.replace("model: ", "model = "), "line 2 .* a colon and a space"),
        (CLEAN.replace("model: ", "model: ["), "bracket on line 2"),
        (CLEAN.replace("folds: 5", "folds:"), "'splits.folds': it has no value"),
        (CLEAN.replace("folds: 5", "test_share: 0,2"), "without a comma"),
        (CLEAN.replace("folds: 5", "test_share: 20%"), "without a comma or %"),
        (CLEAN + "ensemble: {methods: mean}", "square brackets"),
        (CLEAN + "decision: {positive: true}", "quotation marks"),
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_slips_are_named(saved, text, message):
    with pytest.raises(InputError, match=message):
        space(saved(text))


def test_a_policy_that_no_model_could_meet_is_refused(saved):
    assert load_policy(saved("at_least:\u00a0{recall: 0.8, dor: 80}")).at_least == {"recall": 0.8, "dor": 80}
    with pytest.raises(InputError, match="recall runs from 0 to 1"):
        load_policy(saved("at_least: {recall: 80}"))
