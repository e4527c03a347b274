"""Earlier searches whose trials join this one's: `--from`."""

from collections.abc import Sequence

import numpy as np

from search.api.stored import options_after
from search.data.dataset import DataOptions
from search.errors import InputError
from search.space.schema import Space
from search.splits.splitting import Split
from search.storage import digest
from search.trials.stored import StoredSearch


def inherit(space: Space, options: DataOptions, sources: Sequence[StoredSearch]) -> tuple[Space, DataOptions]:
    """What is not given here about the data and its splits is taken from the first source."""
    if not sources:
        if not space.model:
            raise InputError(
                "This space has no 'model' to train. Name earlier searches to combine with --from."
            )
        return space, options
    first = sources[0]
    unset = {
        "splits",
        "data",
        "tiles",
        "level",
        "pooling",
        "metric",
        "decision",
        "limits",
        "refit",
    } - space.model_fields_set
    inherited = space.model_copy(update={name: getattr(first.space, name) for name in unset})
    return inherited, options if options.data else options_after(first, options)


def code_digests(space: Space) -> dict[str, str]:
    """Of the files that hold a user's own models, which are built again to be exported."""
    return {str(file): digest(file.read_bytes()) for file in space.model_files if file.exists()}


def shared_samples(divided: Split, space: Space, sources: Sequence[StoredSearch]) -> np.ndarray:
    """The positions of the samples that the sources used, which must be the same, in the same folds."""
    used = sources[0].positions_in(divided)
    for source in sources:
        if difference := difference_of(source, divided, space, used):
            raise InputError(
                f"The trials of '{source.folder.name}' cannot be combined with these: {difference}."
            )
    return used


def difference_of(source: StoredSearch, divided: Split, space: Space, used: np.ndarray) -> str | None:
    dataset, theirs = divided.dataset, source.record["data"]
    if list(theirs["classes"]) != list(dataset.table.classes):
        return f"its classes are {', '.join(theirs['classes'])}, not {', '.join(dataset.table.classes)}"
    if theirs["fingerprint"] != dataset.fingerprint or source.record["pixels"] != dataset.store.path.name:
        if theirs["images"] != len(dataset.samples):
            return f"it has {theirs['images']:,} images, not {len(dataset.samples):,}"
        return "its pixels, labels, patient IDs or order of files differ"
    if space.limits.max_latency_ms and not source.space.limits.max_latency_ms:
        return "it had no max_latency_ms, so its trials were not timed"
    if space.refit != source.space.refit and (space.limits.max_parameters or space.limits.max_latency_ms):
        return f"its models were measured against the limits with refit={str(source.space.refit).lower()}"
    if source.record["code"] != code_digests(source.space):
        return "the file of its model has changed or moved since"
    for name, value in source.space.splits:
        if value != getattr(space.splits, name):
            return f"its {name} is {value}, not {getattr(space.splits, name)}"
    if not np.array_equal(source.cohort.rows, divided.cohort.rows[used]):
        return f"it had time for {len(source.cohort):,} of the images, and the first for {len(used):,}"
    if not np.array_equal(source.cohort.folds, divided.cohort.folds[:, used]):
        return "its patients lie in other folds"
    return None
