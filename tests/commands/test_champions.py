"""From two searches to a served champion, against a team's MLflow server."""

import base64
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import requests
from PIL import Image, ImageOps
from playwright.sync_api import expect, sync_playwright

from search import api
from search.data import synthetic
from search.storage import read_csv

pytestmark = pytest.mark.full

OWN_MODEL = """
import keras
import keras_tuner


class Absorbance(keras.layers.Layer):
    def call(self, pixels):
        return -keras.ops.log((pixels + 1) / 256)


class Mine(keras_tuner.HyperModel):
    def __init__(self, classes):
        super().__init__()
        self.classes = classes

    def build(self, hp):
        return keras.Sequential([
            keras.Input((32, 32, 3)),
            Absorbance(),
            keras.layers.Conv2D(hp.Int("channels", 16, 24, step=8), 5, activation="relu"),
            keras.layers.BatchNormalization(momentum=0.8),
            keras.layers.Conv2D(16, 3, activation="relu"),
            keras.layers.GlobalAveragePooling2D(),
            keras.layers.Dense(self.classes),
        ])
"""
DATA = ("--data", "grades", "--patient", synthetic.PATIENT_PATTERN)
HOSTILE = "<img src=x>$a$ [x](y)"


@pytest.fixture(scope="module")
def shell(shared_shell):
    """Version 1 is the user's own model, trained well; version 2 has learnt nothing."""
    folder = shared_shell.folder
    synthetic.write(folder / "grades", patients=(50, 0, 0, 0, 50), images=2)
    (folder / "grades/grade4").rename(folder / "grades" / HOSTILE)
    (folder / "mine.py").write_text(OWN_MODEL)
    (folder / "mine.yaml").write_text("model: mine.py:Mine\nparams: {epochs: 12, learning_rate: 5e-3}")
    (folder / "idle.yaml").write_text("model: cnn\nparams: {epochs: 1, learning_rate: 1e-12, image_size: 32}")
    store = {
        "MLFLOW_BACKEND_STORE_URI": f"sqlite:///{folder}/team.db",
        "MLFLOW_ARTIFACTS_DESTINATION": folder / "team",
    }
    with shared_shell.server(
        Path(__file__).parents[2] / "mlflow/server.sh", "--workers", 1, **store
    ) as address:
        shell = replace(shared_shell, tracking_uri=address)
        assert shell("run", "mine.yaml", *DATA, "--json").json["trials"]["complete"] == 2
        assert shell("run", "idle.yaml", *DATA, "--json").json["model"]["version"] == 2
        (folder / "mine.py").unlink()
        assert (
            shell("promote", "grades", "--version", 1, "--reason", "The first.", "--json").json["move"][
                "after"
            ]
            == 1
        )
        yield shell


@pytest.fixture
def inside(shell, monkeypatch):
    monkeypatch.chdir(shell.folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", shell.tracking_uri)


def champion(shell):
    return int(shell.mlflow.get_registered_model("grades").aliases["champion"])


def test_a_worse_model_is_refused_then_forced_then_rolled_back(shell, inside):
    refused = shell("promote", "grades")
    assert (refused.code, champion(shell)) == (3, 1)
    assert "FAIL  On 20 patients that neither trained on" in refused.out
    assert api.promote("grades", force=True, reason="A trial.").move.kind == "forced promotion"
    assert champion(shell) == 2
    assert shell("rollback", "grades").code == 0
    assert champion(shell) == 1
    shown = shell("show", "grades", "--json").json
    assert [move["kind"] for move in shown["moves"]] == ["promotion", "forced promotion", "rollback"]
    assert shown["moves"][1]["why"].startswith("A trial. Failed")
    assert "scored 2 times" in api.show("grades@challenger").card


def test_too_few_patients_or_another_key_is_a_refusal(shell, inside, tmp_path):
    (tmp_path / "strict.yaml").write_text("least_patients: 21")
    shutil.copytree(
        shell.folder / "searches", tmp_path / "other", ignore=shutil.ignore_patterns("_key", "_cache")
    )
    for options, expected in [
        ({"policy": tmp_path / "strict.yaml"}, "Only 20 patients"),
        ({"workspace": tmp_path / "other"}, "cannot be checked"),
    ]:
        with pytest.raises(api.PromotionRefused) as refusal:
            api.promote("grades", **options)
        assert expected in refusal.value.promotion.checks[-1].finding


def test_command_api_and_server_give_the_same_probabilities(shell, inside):
    files = [sorted(folder.iterdir())[0] for folder in sorted((shell.folder / "grades").iterdir())]
    by_command = [row["p_grade0"] for row in shell("predict", "grades", *files, "--json").json["predictions"]]
    assert by_command[0] < 0.5 < by_command[1]
    assert api.predict("grades@champion", files).table["p_grade0"].tolist() == pytest.approx(
        by_command, abs=1e-5
    )

    with shell.server(
        "mlflow", "models", "serve", "-m", "models:/grades@champion", "--env-manager", "local"
    ) as address:

        def post(*contents):
            records = [{"image": base64.b64encode(content).decode()} for content in contents]
            return requests.post(f"{address}/invocations", json={"dataframe_records": records}, timeout=60)

        served = post(*map(Path.read_bytes, files)).json()["predictions"]
        assert [row["p_grade0"] for row in served] == pytest.approx(by_command, abs=1e-5)
        refused = post(os.fsencode(files[0]))
        assert (refused.status_code, "Image 0: not a readable" in refused.text) == (400, True)


def test_evaluate_leaves_out_what_the_model_trained_on(shell, inside, tmp_path):
    outside = synthetic.write(tmp_path / "outside", patients=(8, 0, 0, 0, 8), images=2, seed=1)
    (outside / "grade4").rename(outside / HOSTILE)
    for path in list(outside.rglob("*.png")):
        path.rename(path.with_name(path.name.replace("synthetic", "synthetic9")))
    rows = read_csv(shell.folder / "searches/mine-1/samples.csv")
    trained = [Path(row["path"]) for row in rows if row["fold"] != "test" and row["label"] == "grade0"]
    ImageOps.mirror(Image.open(trained[0])).save(outside / "grade0/synthetic777_00.png")
    next(outside.glob("grade0/synthetic9*")).rename(outside / "grade0" / trained[-1].name)

    result = shell(
        "evaluate", "grades", "--data", outside, "--patient", synthetic.PATIENT_PATTERN, "--json"
    ).json
    assert result["trained_on"] == {"images": 2, "patients": 2}
    assert result["data"] == {"images": 31, "patients": 16}
    assert result["test"]["roc_auc"]["value"] > 0.9
    assert Path(result["report"]).exists()
    options = api.DataOptions(outside, patient=synthetic.PATIENT_PATTERN)
    keyless = api.evaluate("grades", options, workspace=tmp_path / "other")
    assert (keyless.trained_on, "unchecked" in keyless.caveats[-1]) == (None, True)


@pytest.fixture
def page():
    """Debian's Chromium, which can look up no name but this machine's."""
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        yield browser.new_page(viewport={"width": 1500, "height": 1000})
        browser.close()


def test_the_ui_shows_the_trials_and_the_champion(shell, inside, page):
    with api.ui("mine-1") as address:
        page.goto(address)
        expect(page.get_by_text("mine-1", exact=True).first).to_be_visible(timeout=90_000)
        page.locator(".ag-row", has_text="mine-1").locator("button:has(svg)").first.click()
        expect(page.get_by_text(re.compile(r"#1 \d\.\d+ Mine")).first).to_be_visible(timeout=30_000)
        page.goto(f"{shell.tracking_uri}/#/models/grades/versions/1")
        expect(page.get_by_text("champion").first).to_be_visible(timeout=60_000)
        expect(page.get_by_text(f"Classes: {HOSTILE}")).to_be_visible()


def test_the_report_draws_every_picture_and_keeps_class_names_as_text(shell, page):
    page.goto((shell.folder / "searches/mine-1/report.html").as_uri())
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) >= 9
    assert min(widths) > 0
    expect(
        page.get_by_role("rowheader", name=HOSTILE).or_(page.get_by_role("cell", name=HOSTILE)).first
    ).to_be_visible()
