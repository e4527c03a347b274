"""The parts of a search's record that hold paths, which must survive a move."""

from pathlib import Path
from typing import Any

from search.api.results import Result
from search.data.dataset import DataOptions
from search.storage import read_json
from search.trials.stored import StoredSearch
from search.workspace import SearchFolder


def stored_options(options: DataOptions) -> dict[str, Any]:
    def whole(path: Path | str) -> str:
        return str(Path(path).expanduser().resolve())

    paths = {"data": options.data and whole(options.data), "labels": [whole(one) for one in options.labels]}
    return vars(options) | paths


def options_after(search: StoredSearch, given: DataOptions) -> DataOptions:
    """The search's own, except for those that are given."""
    return DataOptions(
        **search.record["options"] | {name: value for name, value in vars(given).items() if value}
    )


def stored_result(folder: SearchFolder) -> Result | None:
    if not folder.result.exists():
        return None
    return Result.model_validate(read_json(folder.result) | {"report": str(folder.report)})
