"""One function a command: from arguments to a call of the API, and from its result to the screen."""

import json
import shlex
import sys
import threading
import webbrowser
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from rich.console import Console

from search import api
from search.api.results import listed, printable
from search.cli import registry_views as views
from search.cli import summaries
from search.cli.display import Display, console
from search.data.samples import Excluded
from search.errors import InputError
from search.space.overrides import parse_overrides, reading_settings
from search.storage import print_csv, write_csv


def run_command(arguments: Namespace) -> None:
    with Display(arguments.started) as display:
        result = api.run(
            **_search(arguments),
            name=arguments.name,
            register_as=arguments.register_as,
            seed=arguments.seed,
            progress=display,
            started=arguments.started,
        )
    _print(arguments, result, partial(summaries.show_result, workspace=Path(arguments.workspace)))


def resume_command(arguments: Namespace) -> None:
    names = ("trials", "time", "register_as", "address", "workspace", "started")
    given = {name: getattr(arguments, name) for name in names}
    with Display(arguments.started) as display:
        moved = api.DataOptions(arguments.data, arguments.labels)
        result = api.resume(arguments.name, moved, **given, progress=display)
    _print(arguments, result, partial(summaries.show_result, workspace=Path(arguments.workspace)))


def check_command(arguments: Namespace) -> None:
    with Display(arguments.started) as display:
        checked = api.check(**_search(arguments), progress=display)
    _print(arguments, checked, summaries.show_check)


def predict_command(arguments: Namespace) -> None:
    if arguments.out and Path(arguments.out).suffix.lower() != ".csv":
        raise InputError(f"--out takes a file that ends in .csv; got '{arguments.out}'.")
    with Display(arguments.started) as display:
        predicted = api.predict(
            **_use(arguments), level=arguments.level, patient=arguments.patient, progress=display
        )
    table = predicted.table.round(6)
    table["path"] = table["path"].map(printable)
    rows = [list(table.columns), *table.itertuples(index=False)]
    if arguments.out:
        write_csv(Path(arguments.out), rows)
    if arguments.json:
        print(json.dumps({"predictions": table.to_dict("records"), "excluded": _listed(predicted.excluded)}))
        return
    if arguments.out:
        print(f"Wrote {len(table):,} predictions to {arguments.out}")
    else:
        print_csv(sys.stdout, rows)
    summaries.show_excluded(console(stderr=True), predicted.excluded)


def explain_command(arguments: Namespace) -> None:
    with Display(arguments.started) as display:
        explained = api.explain(**_use(arguments), out=arguments.out, progress=display)
    if arguments.json:
        print(
            json.dumps(
                {"pictures": list(map(str, explained.pictures)), "excluded": _listed(explained.excluded)}
            )
        )
    else:
        print(f"Wrote {len(explained.pictures):,} pictures to {arguments.out}")
        summaries.show_excluded(console(stderr=True), explained.excluded)


def tile_command(arguments: Namespace) -> None:
    from search.slides.tiling import tile_slides

    _, settings = reading_settings({}, parse_overrides(arguments.set))
    with Display(arguments.started) as display:
        tiling = tile_slides(
            [Path(path) for path in arguments.paths], Path(arguments.out), settings, display.say
        )
    print(json.dumps(tiling.as_json()) if arguments.json else tiling.summary())


def evaluate_command(arguments: Namespace) -> None:
    with Display(arguments.started) as display:
        settings = parse_overrides(arguments.set)
        evaluation = api.evaluate(
            arguments.model,
            _data(arguments),
            settings=settings,
            workspace=arguments.workspace,
            progress=display,
        )
    _print(arguments, evaluation, views.show_evaluation)


def list_command(arguments: Namespace) -> None:
    _print(arguments, api.listing(arguments.workspace), views.show_listing)


def show_command(arguments: Namespace) -> None:
    shown = api.show(arguments.name, arguments.workspace)
    if isinstance(shown, api.ShownModel):
        _print(arguments, shown, views.show_model)
    else:
        _print(arguments, shown, partial(views.show_search, workspace=Path(arguments.workspace)))


def ui_command(arguments: Namespace) -> None:
    with (
        api.ui(arguments.name, port=arguments.port, workspace=arguments.workspace) as address,
        suppress(KeyboardInterrupt),
    ):
        print(json.dumps({"url": address}) if arguments.json else f"{address}\nCtrl-C to stop.", flush=True)
        if not arguments.no_browser:
            webbrowser.open(address)
        threading.Event().wait()


def promote_command(arguments: Namespace) -> None:
    given = {name: getattr(arguments, name) for name in ("version", "policy", "force", "reason", "workspace")}
    try:
        with Display(arguments.started) as display:
            promotion = api.promote(arguments.model, **given, progress=display)
    except api.PromotionRefused as refusal:
        _print(arguments, refusal.promotion, views.show_promotion)
        raise
    _print(arguments, promotion, views.show_promotion)


def rollback_command(arguments: Namespace) -> None:
    _print(arguments, api.rollback(arguments.model, reason=arguments.reason), views.show_move)


def cache_command(arguments: Namespace) -> None:
    use = api.cache(clear=arguments.clear, limit_gb=arguments.limit, workspace=arguments.workspace)
    _print(arguments, use, summaries.show_cache)


def init_command(arguments: Namespace) -> None:
    path = str(api.init(arguments.space, arguments.out))
    print(
        json.dumps({"path": path})
        if arguments.json
        else f"Wrote {path}. Edit it, then: search run {shlex.quote(path)}"
    )


def _print[Shown: BaseModel](
    arguments: Namespace, result: Shown, view: Callable[[Console, Shown], None]
) -> None:
    if arguments.json:
        print(result.model_dump_json())
    else:
        view(console(), result)


def _data(arguments: Namespace) -> api.DataOptions:
    return api.DataOptions(arguments.data, arguments.labels, arguments.label_column, arguments.patient)


def _search(arguments: Namespace) -> dict[str, Any]:
    limits = {"time": arguments.time, "trials": arguments.trials}
    if all(limit is None for limit in limits.values()):
        limits = {}  # otherwise those on the command line replace both of the space file's
    return {
        "space": arguments.space,
        "data": _data(arguments),
        "settings": limits | parse_overrides(arguments.set),
        "sources": arguments.sources,
        "address": arguments.address,
        "workspace": arguments.workspace,
    }


def _use(arguments: Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name) for name in ("model", "paths", "workspace")}
    return given | {"settings": parse_overrides(arguments.set)}


def _listed(excluded: Sequence[Excluded]) -> list[dict[str, str]]:
    return [file.model_dump() for file in listed(excluded)]
