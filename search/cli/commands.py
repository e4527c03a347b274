"""One function a command: from arguments to a call of the API, and from its result to the screen."""

import json
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from search import api
from search.api.results import printable
from search.cli import summaries
from search.cli.display import Display, console
from search.data.samples import Excluded
from search.errors import InputError
from search.slides.tiling import tile_slides
from search.space.loading import parse_overrides, reading_settings
from search.storage import print_csv, write_csv


def run(arguments: Namespace) -> None:
    with Display(arguments.started) as display:
        result = api.run(
            **_search(arguments),
            name=arguments.name,
            register_as=arguments.register_as,
            seed=arguments.seed,
            progress=display,
            started=arguments.started,
        )
    if arguments.json:
        print(result.model_dump_json())
    else:
        summaries.show_result(console(), result, Path(arguments.workspace))


def check(arguments: Namespace) -> None:
    with Display(arguments.started) as display:
        checked = api.check(**_search(arguments), progress=display)
    if arguments.json:
        print(checked.model_dump_json())
    else:
        summaries.show_check(console(), checked)


def predict(arguments: Namespace) -> None:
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


def explain(arguments: Namespace) -> None:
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


def tile(arguments: Namespace) -> None:
    _, settings = reading_settings({}, parse_overrides(arguments.set))
    with Display(arguments.started) as display:
        tiling = tile_slides(
            [Path(path) for path in arguments.paths], Path(arguments.out), settings, display.say
        )
    print(json.dumps(tiling.as_json()) if arguments.json else tiling.summary())


def _search(arguments: Namespace) -> dict[str, Any]:
    limits = {"time": arguments.time, "trials": arguments.trials}
    if all(limit is None for limit in limits.values()):
        limits = {}  # otherwise those on the command line replace both of the space file's
    return {
        "space": arguments.space,
        "data": api.DataOptions(arguments.data, arguments.labels, arguments.label_column, arguments.patient),
        "settings": limits | parse_overrides(arguments.set),
        "sources": arguments.sources,
        "workspace": arguments.workspace,
    }


def _use(arguments: Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name) for name in ("model", "paths", "workspace")}
    return given | {"settings": parse_overrides(arguments.set)}


def _listed(excluded: Sequence[Excluded]) -> list[dict[str, str]]:
    return [{"path": str(file.path), "reason": file.reason} for file in excluded]
