"""The commands and their options."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from typing import Any

MODEL = "a registered name, name@alias or models:/ URI"
EXAMPLES = """\
examples:
  search run rccgnet                                       a demo on synthetic patches
  search check auto --data patches --patient '^(\\d+)_'     audit your data and see the plan
  search run auto --data patches --patient '^(\\d+)_' --time 10m
  search predict patches new_patches --out answers.csv

exit codes: 0 done, 1 failed, 2 bad input, 3 promotion refused"""


def parser() -> ArgumentParser:
    root = ArgumentParser(
        prog="search",
        description="AutoML for cancer imaging, with scores that hold on new patients.",
        epilog=EXAMPLES,
        formatter_class=RawDescriptionHelpFormatter,
    )
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND", title="commands")

    run = _command(commands, "run", "search a space, and register the best model")
    _search_options(run)
    run.add_argument("--name", help="of this search (default: the space's name and a number)")
    run.add_argument(
        "--register-as", metavar="MODEL", help="default: the data folder's name and the label column"
    )
    run.add_argument(
        "--seed", type=int, default=0, metavar="N", help="for proposals and training, not for splits"
    )

    _search_options(_command(commands, "check", "read and audit the data, and show the splits and the plan"))

    resume = _command(commands, "resume", "go on with a search that was stopped, or extend a finished one")
    resume.add_argument("name", metavar="NAME", help="as `search list` shows it")
    resume.add_argument("--time", metavar="10m", help="go on for this long, in place of what was left")
    resume.add_argument("--trials", type=int, metavar="N", help="go on for this many more")
    resume.add_argument("--data", metavar="PATH", help="where the data is now, if it has moved")
    resume.add_argument("--labels", nargs="+", default=[], metavar="TABLE", help="likewise its tables")
    resume.add_argument(
        "--register-as",
        metavar="MODEL",
        help="another name for its model; also needed in another MLflow store",
    )
    _address_option(resume)

    predict = _command(commands, "predict", "classify images, slides or DICOM scans")
    _model_options(predict)
    predict.add_argument("--out", metavar="FILE.csv", help="default: standard output")
    predict.add_argument(
        "--level",
        choices=("image", "slide", "patient"),
        help="what a row stands for (default: an image, a whole slide, or a DICOM patient)",
    )
    predict.add_argument(
        "--patient", metavar="REGEX", help="finds the patient in a file's name, for --level patient"
    )

    explain = _command(commands, "explain", "draw Grad-CAM overlays, and probability maps of slides")
    _model_options(explain)
    explain.add_argument("--out", required=True, metavar="DIR", help="the folder for the pictures")

    tile = _command(commands, "tile", "cut whole slides into tiles of clean tissue")
    tile.add_argument("paths", nargs="+", metavar="PATH", help="slides, or folders of them")
    tile.add_argument(
        "--out", required=True, metavar="DIR", help="the folder for the tiles; it is valid --data"
    )
    _set_option(tile, "magnification=10")

    evaluate = _command(commands, "evaluate", "score a registered model on an outside cohort")
    evaluate.add_argument("model", metavar="MODEL", help=MODEL)
    _data_options(evaluate)
    _set_option(evaluate, "'drop=[IV]'")

    _registry_commands(commands)
    init = _command(commands, "init", "copy a built-in space for editing")
    init.add_argument("space", metavar="SPACE", help="such as auto or papers/nsrme")
    init.add_argument("--out", metavar="FILE.yaml", help="default: its name, in the working folder")
    cache = _command(commands, "cache", "show, limit or clear the workspace's cache")
    cache.add_argument("--clear", action="store_true", help="searches and models are kept")
    cache.add_argument("--limit", type=float, metavar="GB", help="for pixels and tiles, from now on")
    return root


def _registry_commands(commands: Any) -> None:
    _command(commands, "list", "list the searches and registered models")
    show = _command(commands, "show", "show a search's trials and result, or a model's card and history")
    show.add_argument("name", metavar="NAME", help=f"a search, or {MODEL}")
    ui = _command(commands, "ui", "compare searches and models in MLflow's UI")
    ui.add_argument("name", nargs="?", metavar="NAME", help="the search to open (default: the latest)")
    ui.add_argument("--port", type=int, metavar="N", help="default: 5000, or else any free one")
    ui.add_argument("--no-browser", action="store_true", help="only print the address")

    promote = _command(commands, "promote", "make a version the champion, if it passes a gate")
    rollback = _command(commands, "rollback", "undo the last move of a model's champion")
    for command in (promote, rollback):
        command.add_argument("model", metavar="MODEL", help="a registered name")
        command.add_argument("--reason", default="", metavar="TEXT", help="kept with the move")
    promote.add_argument("--version", type=int, metavar="N", help="default: the challenger")
    promote.add_argument(
        "--policy", default="default", metavar="FILE", help="a YAML file, or a built-in: default, reliable"
    )
    promote.add_argument(
        "--force", action="store_true", help="promote even if the gate refuses; this is recorded"
    )


def _command(commands: Any, name: str, purpose: str) -> ArgumentParser:
    command = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
    command.add_argument(
        "--json", action="store_true", help="print one JSON object; progress goes to standard error"
    )
    if name not in ("tile", "init", "rollback"):
        command.add_argument("--workspace", default="searches", metavar="DIR", help="default: ./searches")
    return command


def _set_option(command: ArgumentParser, example: str) -> None:
    command.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help=f"change a setting, as in {example}"
    )


def _search_options(command: ArgumentParser) -> None:
    command.add_argument(
        "space", metavar="SPACE", help="a YAML file, or a built-in: auto, rccgnet, transfer, nsrme, ensemble"
    )
    _data_options(command)
    command.add_argument(
        "--time", metavar="10m", help="for the whole command (default: 30m, unless --trials is given)"
    )
    command.add_argument("--trials", type=int, metavar="N", help="stop after this many")
    command.add_argument(
        "--from",
        dest="sources",
        action="append",
        default=[],
        metavar="SEARCH",
        help="an earlier search whose trials compete too",
    )
    _set_option(command, "width=[8,16] or folds=5")
    _address_option(command)


def _address_option(command: ArgumentParser) -> None:
    command.add_argument(
        "--address", metavar="HOST:PORT", help="a Ray cluster (default: RAY_ADDRESS, or else this machine)"
    )


def _model_options(command: ArgumentParser) -> None:
    command.add_argument("model", metavar="MODEL", help=MODEL)
    command.add_argument("paths", nargs="+", metavar="PATH", help="files, or folders of them")
    _set_option(command, "fallback_mpp=0.5")


def _data_options(command: ArgumentParser) -> None:
    data = command.add_argument_group("data")
    data.add_argument("--data", metavar="PATH", help="a folder of images, slides or DICOM scans")
    data.add_argument(
        "--labels",
        nargs="+",
        action="extend",
        default=[],
        metavar="TABLE",
        help="CSV, TSV or xlsx (default: class folders)",
    )
    data.add_argument("--label-column", metavar="NAME", help="the tables' column that holds the class")
    data.add_argument(
        "--patient",
        metavar="REGEX|COLUMN|none",
        help="where patient IDs are, if not in DICOM headers, the table or a well-known naming",
    )
