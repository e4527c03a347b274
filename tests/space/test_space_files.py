import time

import pytest

from search.errors import InputError
from search.space.overrides import parse_overrides, reading_settings
from search.space.resolving import load_space
from search.space.schema import seconds
from search.space.shipped import SPACES


@pytest.fixture
def load(tmp_path):
    def load(text, *assignments):
        (tmp_path / "mine.yaml").write_text(text)
        return load_space(tmp_path / "mine.yaml", parse_overrides(assignments))

    return load


@pytest.mark.parametrize("name", SPACES.files())
def test_every_built_in_space_loads_by_name_and_by_path(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_space(name, {}) == load_space(f"spaces/{name}.yaml", {})


def test_values_take_the_type_of_their_parameter(load):
    params = load(
        "model: RCCGNet\nparams:\n  learning_rate: 1e-4\n  stain_jitter: {low: 0, high: 1}\n"
        "  width: {low: 8, high: 16}\n  gate: [yes, no]\n  balance: [None, SMOTE]"
    ).params
    assert params["learning_rate"].choices == (0.0001,)
    assert [type(params[name].low) for name in ("stain_jitter", "width")] == [float, int]
    assert params["gate"].choices == (True, False)
    assert params["balance"].choices == ("none", "smote")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("modle: rccgnet", ["'modle'", "'model'"]),
        ("model: rcgnet", ["'rcgnet'", "'rccgnet'"]),
        ("model: rccgnet\nparams: {widht: 8}", ["'params.widht'", "'width'"]),
        ("model: rccgnet\nparams: {balance: smot}", ["'params.balance'", "'smote'"]),
        ("model: rccgnet\nparams: {width: [8, 4]}", ["'params.width'", "8; got 4"]),
        ("model: rccgnet\nparams: {width: 8.5}", ["'params.width'", "integer"]),
        ("model: rccgnet\nparams: {width: []}", ["'params.width'", "list"]),
        ("model: rccgnet\nparams: {width: {low: 8, hihg: 9}}", ["'params.width.hihg'", "'high'"]),
        ("model: rccgnet\nparams: {width: {low: 16, high: 8}}", ["'params.width'", "less than"]),
        ("model: rccgnet\nparams: {stain_jitter: {low: 0, high: 1, log: true}}", ["above 0"]),
        ("model: rccgnet\nparams: {gate: {low: 0, high: 1}}", ["not a range"]),
        ("model: rccgnet\nparams: {folds: 5}", ["belongs at 'splits.folds'"]),
        ("model: rccgnet\nparams: {scr: true, gate: {choices: true, when: {src: true}}}", ["'scr'"]),
        ("model: rccgnet\nparams: {width: [8, 16]}\nstart: [{width: 24}]", ["'start.0.width'", "24"]),
        ("model: rccgnet\nsplits: {fold: 5}", ["'splits.fold'", "'folds'"]),
        ("model: rccgnet\nmetric: auc", ["'metric'", "'roc_auc'"]),
        ("model: rccgnet\ntime: 10", ["'time'", "10m"]),
        ("model: rccgnet\nmodel: nsrme", ["line 2", "duplicate"]),
        ("model: rccgnet\nparams:\n\twidth: 8", ["line 3"]),
        ("", ["key: value"]),
    ],
)
def test_a_fault_is_named_with_its_file_and_the_nearest_valid_name(load, text, expected):
    with pytest.raises(InputError) as refusal:
        load(text)
    assert [part for part in ["mine.yaml", *expected] if part not in str(refusal.value)] == []


@pytest.mark.parametrize(
    "text",
    [
        "model: " + "[" * 5000 + "]" * 5000,
        "# " + "x" * 200_000,
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
    ],
    ids=["deep", "long", "aliases"],
)
def test_oversized_files_are_refused_quickly(load, text):
    started = time.process_time()
    with pytest.raises(InputError, match="limit"):
        load(text)
    assert time.process_time() - started < 2


def test_set_takes_bare_and_dotted_names():
    assignments = [
        "width=[8, 32]",
        "folds=5",
        "splits.split_seed=2",
        "learning_rate.high=0.1",
        "max_tiles=null",
    ]
    space = load_space("rccgnet", parse_overrides(assignments))
    assert space.params["width"].choices == (8, 32)
    assert (space.splits.folds, space.splits.split_seed, space.tiles.max_tiles) == (5, 2, None)
    assert space.params["learning_rate"].high == 0.1
    assert not any("width" in start for start in space.start)


def test_a_misspelt_override_is_refused():
    with pytest.raises(InputError, match=r"'fods'\. Did you mean 'folds'"):
        load_space("rccgnet", {"fods": 3})
    with pytest.raises(InputError, match="'fallback_mpp'"):
        reading_settings({}, {"fallbak_mpp": 1})


def test_parameters_apply_only_under_their_conditions_and_to_their_families(load):
    space = load(
        "model: [rccgnet, cnn]\nparams:\n  scr: [true, false]\n"
        "  blocks: {choices: [1, 2], when: {scr: true}}\n  filters: 8"
    )
    assert space.grid(10) == [
        {"model": "rccgnet", "scr": True, "blocks": 1},
        {"model": "rccgnet", "scr": True, "blocks": 2},
        {"model": "rccgnet", "scr": False},
        {"model": "cnn", "filters": 8},
    ]


def test_narrowing_the_families_retires_the_others_parameters():
    space = load_space("nsrme", {"model": "cnn"})
    assert "branches" not in space.params
    assert "filters" in space.params
    narrowed = load_space("auto", {"model": "rccgnet"})
    assert "max_epochs" not in narrowed.params
    assert [start["width"] for start in narrowed.start] == [16, 12]


@pytest.mark.parametrize(("text", "length"), [("90s", 90), ("10m", 600), ("1h 30min", 5400), ("1.5H", 5400)])
def test_durations(text, length):
    assert seconds(text) == length
