"""Slides, scans, limits and installation, each through the real command."""

import shutil
import subprocess
import sys
import sysconfig
from dataclasses import replace
from pathlib import Path

import pydicom
import pytest
from PIL import Image

from dicom_files import write_staged_cohort
from slide_files import write_slide
from tiny_backbone import save_tiny_backbone

pytestmark = pytest.mark.full


def test_from_slide_files_to_a_registered_model_to_a_heat_map(shell):
    for number in range(12):
        (folder := shell.folder / "slides" / ("normal", "tumour")[number % 2]).mkdir(
            parents=True, exist_ok=True
        )
        write_slide(folder / f"biopsy{number}.svs", tumour=number % 2 == 1, seed=number)
    (shell.folder / "slides/normal/torn.svs").write_bytes(b"II*\0 not a slide")
    backbone = save_tiny_backbone(shell.folder / "backbone")
    settings = (
        "--set",
        f"backbone={backbone}",
        "--set",
        "image_size=48",
        "--set",
        "epochs=15",
        "--set",
        "batch_size=8",
    )
    result = shell("run", "transfer", "--data", "slides", "--trials", 2, *settings, "--json").json
    assert result["level"] == "slide"
    assert set(result["levels"]) == {"image", "slide", "patient"}
    assert result["cv"]["roc_auc"]["value"] > 0.9
    assert [Path(file["path"]).name for file in result["data"]["excluded"]] == ["torn.svs"]

    write_slide(shell.folder / "new.svs", tumour=True, seed=99)
    [answer] = shell("predict", "slides", "new.svs", "--json").json["predictions"]
    assert (answer["path"], answer["prediction"]) == ("new.svs", "tumour")
    pictures = shell("explain", "slides", "new.svs", "--out", "pictures", "--json").json["pictures"]
    assert pictures[0] == "pictures/new.map.png"
    assert len(Image.open(shell.folder / pictures[0]).getcolors(2**24)) > 100

    assert shell("tile", "slides", "--out", "tiles").code == 0
    tiled = shell("check", "rccgnet", "--data", "tiles", "--json").json
    assert (tiled["level"], tiled["data"]["classes"]) == ("slide", result["data"]["classes"])


def test_staging_from_dicom_names_nobody_in_mlflow(shell):
    scans, table = write_staged_cohort(shell.folder)
    result = shell(
        "run", "nsrme", "--data", scans, "--labels", table, "--trials", 3, "--set", "epochs=4", "--json"
    ).json
    assert (result["level"], list(result["data"]["classes"])) == ("patient", ["I", "II", "III", "IV"])
    assert {"kappa", "quadratic_kappa"} <= set(result["test"])
    assert "image" in result["levels"]

    files = sorted(path for path in scans.rglob("*") if path.is_file())
    [answer] = shell("predict", result["model"]["uri"], files[0].parent, "--json").json["predictions"]
    assert shell.folder / answer["path"] == files[0].parent

    headers = [pydicom.dcmread(path) for path in files]
    private = {"lung-0", table.name} | {
        str(value) for one in headers for value in (one.SeriesInstanceUID, one.SOPInstanceUID)
    }
    stored = [
        shell.folder / "mlflow.db",
        *(path for path in (shell.folder / "mlruns").rglob("*") if path.is_file()),
    ]
    everything = b"".join(path.read_bytes() for path in stored).lower()
    assert [word for word in private if word.encode() in everything] == []
    pseudonym = (shell.folder / "searches/nsrme-1/samples.csv").read_text().splitlines()[1].split(",")[5]
    assert pseudonym.encode() in everything


@pytest.mark.alone
def test_the_demo_keeps_its_time_when_installed_from_a_wheel(shell, tmp_path_factory):
    build = tmp_path_factory.mktemp("build")
    checkout = Path(__file__).parents[2]
    for name in ("search", "models", "spaces", "mlflow"):
        shutil.copytree(checkout / name, build / "source" / name)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(checkout / name, build / "source")
    subprocess.run([sys.executable, "-m", "venv", build / "venv"], check=True)
    subprocess.run([build / "venv/bin/pip", "install", "--quiet", "--no-deps", build / "source"], check=True)
    # The libraries are borrowed. A folder named in a .pth file does not bring its editable installs along.
    (next((build / "venv/lib").glob("*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    (shell.folder / "models.py").write_text("raise SystemExit('a module of the user was imported')")

    finished = replace(shell, program=build / "venv/bin/search")(
        "run", "spaces/rccgnet.yaml", "--time", "100s", "--json"
    )
    assert finished.json["trials"]["complete"] >= 3
    assert finished.json["test"]["roc_auc"]["value"] > 0.9
    assert finished.json["test"]["roc_auc"]["low"] > 0.65  # wide, with two test patients in the rarest class
    assert finished.json["data"]["synthetic"]
    assert 70 < finished.seconds < 110
