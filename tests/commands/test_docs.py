"""The README and the docs, followed from top to bottom on small data.

Commands are run as written, except that each search is cut down to one short trial on a tiny backbone.
"""

import re
import shlex
from pathlib import Path
from unittest.mock import Mock

import pytest

from patches import save, texture
from search import api
from search.cli.arguments import parser
from search.cli.main import main
from search.space.resolving import load_space
from slide_files import write_slide
from tiny_backbone import save_tiny_backbone

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    fenced = (match for page in PAGES for match in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text()))
    return [text for kind, text in fenced if kind == language]


def commands(language):
    lines = (line for block in blocks(language) for line in block.splitlines() if line.startswith("search "))
    return [shlex.split(line, comments=True)[1:] for line in lines]


def test_links_lead_somewhere():
    links = [
        (page.parent / target if target else page, anchor)
        for page in [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]
        for target, anchor in re.findall(r"\]\(([^)#: ]*)(?:#([\w-]+))?\)", page.read_text())
    ]
    assert len(links) > 20
    for target, anchor in links:
        assert target.exists(), target
        if anchor:
            assert f"# {anchor}\n" in re.sub(r"(?<=\w) ", "-", target.read_text().lower()), (target, anchor)


def test_commands_for_other_machines_parse():
    assert [parser().parse_args(words).command for words in commands("sh")]


@pytest.mark.parametrize("text", blocks("yaml"))
def test_space_files_load(text, tmp_path):
    (path := tmp_path / "space.yaml").write_text(text)
    assert load_space(path, {}).model_fields_set


@pytest.mark.full
def test_the_commands_and_the_python_work(tmp_path, monkeypatch, capsys):
    for folder, patients in (
        ("patches", range(70)),
        ("other_hospital", range(70, 90)),
        ("new_patches", [90]),
    ):
        for patient in patients:
            pixels = texture(patient) // (1 + patient % 2)
            save(tmp_path / folder / ("benign", "tumour")[patient % 2] / f"{patient}_0.png", pixels)
    for number in range(8):
        (folder := tmp_path / "slides" / ("normal", "tumour")[number % 2]).mkdir(parents=True, exist_ok=True)
        write_slide(folder / f"biopsy{number}.svs", tumour=number % 2 == 1, seed=number)
    small = {"time": None, "trials": 1, "epochs": 10, "image_size": 32, "batch_size": 8}
    pretrained = small | {"backbone": str(save_tiny_backbone(tmp_path / "backbone")), "freeze_ratio": 1}

    def cut_down(function):
        def call(space, data, settings, **options):
            less = small | {"scr": False} if space == "rccgnet" else pretrained
            return function(space, data, settings=settings | less, **options)

        return call

    monkeypatch.setattr(api, "run", cut_down(api.run))
    monkeypatch.setattr(api, "check", cut_down(api.check))
    monkeypatch.setattr("webbrowser.open", browser := Mock(side_effect=KeyboardInterrupt))
    monkeypatch.setattr("signal.signal", Mock())
    monkeypatch.chdir(tmp_path)
    for variable in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS", "ONCOSEARCH_STUDY_URL"):
        monkeypatch.delenv(variable, raising=False)

    for words in commands(""):
        assert main(words) == 0, (words, capsys.readouterr())
    for source in blocks("python"):
        exec(source, {})
    browser.assert_called_once()
    assert (
        (tmp_path / "answers.csv")
        .read_text()
        .splitlines()[1]
        .startswith("new_patches/benign/90_0.png,benign")
    )
