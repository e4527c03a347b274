import json
import subprocess
import sys

import pytest

from patches import PATTERN, write_patients
from search.cli.main import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return write_patients(tmp_path / "data", {"[red]a": 6, "b": 6})


def test_help_imports_no_library():
    script = "import sys; from search.cli.main import parser; parser().format_help(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert {"numpy", "pydantic", "rich", "ray", "mlflow", "keras"}.isdisjoint(loaded.split())


def test_check_shows_classes_splits_plan_and_every_excluded_file(folder, capsys):
    for number in range(8):
        (folder / f"b/p7_bad{number}.png").write_text("no")
    assert main(["check", "rccgnet", "--data", "data", "--patient", PATTERN]) == 0
    shown = capsys.readouterr().out
    assert "24 images of 12 patients" in shown
    assert ["[red]a", "12", "(6)"] in [line.split()[:3] for line in shown.splitlines()]
    assert "Plan: 30:00" in shown
    assert shown.count("p7_bad") == 8


def test_without_patients_the_output_says_so(capsys):
    assert main(["check", "rccgnet", "--data", "data", "--patient", "none", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["data"]["patients"] is None
    main(["check", "rccgnet", "--data", "data", "--patient", "none"])
    assert "Patients were not separated" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["run", "rcgnet"], "'rccgnet'"),
        (["run", "rccgnet", "--set", "widht=8"], "'width'"),
        (["run", "rccgnet", "--set", "width"], "KEY=VALUE"),
        (["run", "rccgnet", "--time", "5s"], "too short"),
        (["run", "rccgnet", "--time", "soon"], "10m"),
        (["run", "rccgnet", "--trials", "0"], "greater than 0"),
        (["run", "rccgnet", "--name", "../outside"], "letters"),
        (["run", "rccgnet", "--data", "nowhere"], "not one"),
        (["run", "rccgnet", "--data", "data"], "--patient"),
        (["check", "rccgnet", "--data", "data", "--patient", "none", "--set", "level=patient"], "by patient"),
        (
            ["check", "transfer", "--data", "data", "--patient", "none", "--set", "backbone=resnet5O"],
            "resnet50",
        ),
        (["predict", "absent", "data"], "no registered model"),
        (["tile", "data", "--out", "tiles"], "No whole slides"),
    ],
)
def test_bad_input_exits_with_2_and_starts_no_search(arguments, expected, capsys, tmp_path):
    assert main(arguments) == 2
    assert expected in capsys.readouterr().err
    assert not list(tmp_path.glob("searches/*/search.json"))


def test_init_copies_a_space_and_overwrites_nothing(tmp_path):
    assert main(["init", "rccgnet"]) == 0
    assert "model: rccgnet" in (tmp_path / "rccgnet.yaml").read_text()
    (tmp_path / "rccgnet.yaml").write_text("edited")
    assert main(["init", "rccgnet"]) == 2
    assert (tmp_path / "rccgnet.yaml").read_text() == "edited"


def test_check_still_audits_data_that_is_too_small_to_split(real_data, capsys):
    tables = [
        str(real_data / f"clinical/nationwidechildrens.org_clinical_patient_{name}.txt")
        for name in ("luad", "lusc")
    ]
    arguments = ["nsrme", "--data", str(real_data / "lung_ct"), "--labels", *tables]
    assert main(["check", *arguments, "--json"]) == 0
    checked = json.loads(capsys.readouterr().out)
    patients = {name: count["patients"] for name, count in checked["data"]["classes"].items()}
    assert (patients, len(checked["data"]["excluded"])) == ({"I": 15, "II": 8, "III": 7, "IV": 2}, 4)
    assert "'IV' has 2" in checked["problem"]
    assert main(["run", *arguments]) == 2
