"""Pruning rules and cheap early rungs, replayed on recorded curves.

    python -m benchmarks.pruning record searches/NAME > curves.jsonl    # any finished search lends its space
    python -m benchmarks.pruning replay curves.jsonl

Besides each whole trial, its first fold is recorded at half the resolution, and on a quarter of the patients.
"""

import json
import sys
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from search.libraries import load_keras
from search.training.clock import Allowance
from search.training.records import RUNGS, Task, Trial
from search.trials.plan import PROTECTED
from search.trials.pruner import MARGIN, QUANTILE, is_behind
from search.trials.stored import StoredSearch
from search.trials.study import Study
from search.workspace import SearchFolder

TRIALS, ORDERS = 20, 300
RULES = {
    "ours": (QUANTILE, MARGIN, None),
    "median, with the margin": (1 / 2, 0.4, None),
    "median, no margin": (1 / 2, 0, None),
    "top third, no margin": (2 / 3, 0, None),
    "first at half the resolution": (2 / 3, 0, "small"),
    "first on a quarter of the patients": (2 / 3, 0, "few"),
}


def record(search: StoredSearch, scratch: Path) -> None:
    load_keras()
    from search.training.trial import cross_validate

    cohort, cache = search.cohort, search.folder.path.parent / "_cache"
    cohorts = {
        "full": cohort,
        "small": cohort,
        "few": cohort.take((cohort.folds[0] == 0) | (cohort.groups % 4 == 0)),
    }
    pixels, classes = cache / "pixels" / search.record["pixels"], cohort.labels.max() + 1
    task = Task(search.folder, pixels, classes, "roc_auc", "image", "mean", 0, "float32", cache, 20)
    study = Study("sqlite://", "curves", search.space, 0)  # it hears no scores, so it proposes at random
    for number in range(TRIALS):
        values, row = search.plan.complete(study.ask().values), {}
        for kind, among in cohorts.items():
            among.save((folder := SearchFolder(scratch / kind)).cohort)
            sized = values | ({"image_size": values["image_size"] // 2} if kind == "small" else {})
            started, row[kind] = time.process_time(), []
            for report in cross_validate(replace(task, folder=folder), Trial(number, sized, Allowance())):
                row[kind].append(asdict(report) | {"t": time.process_time() - started})
                if kind != "full" and report.step == RUNGS:
                    break
        print(json.dumps(row), flush=True)


def replay(rows: list[dict], quantile: float, margin: float, first: str | None) -> tuple[float, float]:
    """The share of all work that is done, and how far the winner falls short of the best of all trials."""
    peers: dict[int, list[float]] = {}
    work, scores = 0.0, []

    def behind(step: int, auc: float) -> bool:
        others = peers.setdefault(step, [])
        verdict = len(scores) >= PROTECTED and is_behind(auc, others, step, quantile, margin)
        others.append(auc)
        return verdict

    for row in rows:
        *points, end = row["full"]
        if first:
            work += row[first][-1]["t"]
            if behind(0, row[first][-1]["auc"]):
                continue
        checked = [one for one in points[:-RUNGS] if not first or one["step"] % RUNGS == 0]
        last = next((one for one in checked if behind(one["step"], one["running_auc"])), end)
        work += last["t"]
        scores += [end["score"]] * (last is end)
    ends = [row["full"][-1] for row in rows]
    return work / sum(end["t"] for end in ends), max(end["score"] for end in ends) - max(scores)


if __name__ == "__main__":
    command, path = sys.argv[1], Path(sys.argv[2])
    if command == "record":
        with tempfile.TemporaryDirectory() as temporary:
            record(StoredSearch(SearchFolder(path)), Path(temporary))
    else:
        recorded, rng = list(map(json.loads, path.read_text().splitlines())), np.random.default_rng(0)
        orders = [list(rng.permutation(recorded)) for _ in range(ORDERS)]
        for name, rule in RULES.items():
            share, lost = np.mean([replay(order, *rule) for order in orders], axis=0)
            print(f"{name}: {share:.0%} of the work, {lost:.4f} AUC lost")
