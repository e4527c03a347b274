"""After the last trial: the winner is chosen, exported, and scored once on the test patients."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from search.api.preparing import Prepared
from search.api.results import Best, EnsembleSummary, LevelScores, MemberSummary
from search.choosing.choice import Choice, choose
from search.choosing.judging import Judge
from search.data.samples import Level
from search.errors import NoModel, SearchError
from search.inference import MANIFEST, MET
from search.inference.classifier import Classifier
from search.scoring.metrics import sign
from search.scoring.scores import Predictions, score
from search.space.recipe import Recipe
from search.splits.cohort import TEST
from search.splits.splitting import patient_names
from search.storage import atomic, digest, write_json
from search.training.clock import Allowance
from search.training.export import export_member
from search.training.failures import failure
from search.training.records import Task, Trial
from search.training.trial import refit
from search.trials.machines import Machine
from search.trials.stored import StoredSearch, StoredTrial
from search.workspace import Workspace

CHUNK = 1024
EXAMPLES = 4
"""Training images on which a compiled graph is checked."""


@dataclass(frozen=True)
class Finisher:
    prepared: Prepared
    search: StoredSearch
    trials: Sequence[StoredTrial]
    """This search's, and those of the searches that it draws on."""
    task: Task
    member_seconds: float
    """The time that an ensemble's members may take to be made ready and tested."""

    @cached_property
    def complete(self) -> list[StoredTrial]:
        """Those of an earlier search may break this one's limits."""
        limits = self.prepared.space.limits
        return [
            trial
            for trial in self.trials
            if (size := trial.outcome.size) and not limits.broken(size.served_parameters, size.latency_ms)
        ]

    @cached_property
    def judge(self) -> Judge:
        space = self.prepared.space
        return Judge(self.prepared.cohort.training, space.metric, self.prepared.checked.level, space.pooling)

    @cached_property
    def out_of_fold(self) -> np.ndarray:
        """Of the complete trials."""
        if not self.complete:
            causes = Counter(trial.outcome.reason or "over the limits" for trial in self.trials).most_common()
            raise NoModel("No trial gave a model." + "".join(f"\n  {n} × {cause}" for cause, n in causes))
        return np.stack([trial.out_of_fold() for trial in self.complete])

    @cached_property
    def choice(self) -> Choice:
        pruned = [trial.out_of_fold() for trial in self.trials if trial.outcome.state == "pruned"]
        prepared = self.prepared
        levels, seed = prepared.split.cohort.levels, self.search.record["seed"]
        return choose(
            self.out_of_fold,
            pruned,
            self.judge,
            levels,
            prepared.aim,
            prepared.space.ensemble,
            self._fits,
            seed,
        )

    @cached_property
    def identity(self) -> str:
        """Equal whenever this search ends with the same model."""
        winner = self.choice.winner
        members = (self.complete[member] for member in winner.members)
        trials = [(one.search.record["started"], one.outcome.number) for one in members]
        return digest(self.search.record["started"], trials, winner.combination)

    def _fits(self, members: Sequence[int]) -> bool:
        sizes = [size for member in members if (size := self.complete[member].outcome.size)]
        seconds = sum(self.search.plan.member_seconds(size.served_work) for size in sizes)
        seconds += self.prepared.space.refit_share * sum(
            self.complete[one].outcome.seconds for one in members
        )
        parameters, latency = (
            sum(size.served_parameters for size in sizes),
            sum(size.latency_ms for size in sizes),
        )
        return seconds <= self.member_seconds and not self.prepared.space.limits.broken(parameters, latency)

    def best(self) -> Best:
        trial = self.complete[self.choice.best]
        return Best(
            name=trial.name, params=trial.values, uncorrected=self.choice.uncorrected[self.choice.best]
        )

    def ensemble(self) -> EnsembleSummary | None:
        if not (judged := self.choice.judged):
            return None
        combination, direction = judged.ensemble.combination, sign(self.judge.metric)
        members = [self.complete[member] for member in judged.ensemble.members]
        return EnsembleSummary(
            registered=judged.wins,
            method=combination.method,
            members=[
                MemberSummary(name=member.name, model=str(member.values["model"]), weight=weight)
                for member, weight in zip(members, combination.weights, strict=True)
            ],
            held_out=direction * judged.merit,
            best_member=direction * judged.best_member_merit,
        )

    def export(self, folder: Path, workspace: Workspace) -> set[str]:
        """Write the classifier's folder; returns the packages that its layers need."""
        dataset, space, winner = self.prepared.split.dataset, self.prepared.space, self.choice.winner
        packages, members, rows = set(), [], self.prepared.cohort.training.rows
        examples = np.load(dataset.store.path, mmap_mode="r")[rows[:: len(rows) // EXAMPLES + 1]]
        for number, trial in enumerate(self.complete[member] for member in winner.members):
            weights, classes = self._weights(trial), len(dataset.table.classes)
            packages |= export_member(trial.values, classes, weights, examples, folder / f"member-{number}")
            recipe = Recipe.of(trial.values)
            members.append(
                {
                    "folder": f"member-{number}",
                    "poses": recipe.averaged_poses,
                }
            )
        manifest = {
            "classes": dataset.table.classes,
            "ordered": dataset.table.ordered,
            "positive": self.prepared.checked.positive,
            "metric": space.metric,
            "modalities": sorted({sample.modality for sample in dataset.samples if sample.modality}),
            "level": self.prepared.checked.level,
            "pooling": space.pooling,
            "store_size": dataset.store.size,
            "synthetic_data": self.prepared.checked.data.synthetic,
            "data": space.data.model_dump(mode="json"),
            "tiles": space.tiles.model_dump(mode="json"),
            "members": members,
            "combination": asdict(winner.combination),
            "rules": {level: asdict(rule) for level, rule in self.choice.rules.items()},
        }
        write_json(folder / MANIFEST, manifest)
        write_json(folder / MET, self._met(workspace))
        return packages

    def _weights(self, trial: StoredTrial) -> list[Path]:
        """Of the networks that a member averages."""
        folder, number = trial.search.folder, trial.outcome.number
        if self.task.refit:
            return [self._refitted(trial)]
        return [folder.weights(number, fold) for fold in range(self.prepared.space.splits.folds)]

    def _refitted(self, trial: StoredTrial) -> Path:
        """It is trained here, and a cluster's driver need not have the workers' hardware."""
        here, folder = Machine.this(), trial.search.folder
        precision = self.task.precision if here.bfloat16 else "float32"
        device_bytes = self.task.device_bytes if here.gpus else 0
        task = replace(self.task, folder=folder, precision=precision, device_bytes=device_bytes)
        try:
            return refit(task, Trial(trial.outcome.number, trial.values, Allowance()))
        except Exception as error:  # a user's network may raise anything
            raise SearchError(
                f"{trial.name} could not be refitted: {failure(error, task.cache.parent).reason}\n"
                "To register the average of its folds instead: "
                f"search run ensemble --from {folder.name} --set refit=false"
            ) from None

    def _met(self, workspace: Workspace) -> dict[str, Any]:
        """Keyed hashes of the patients and images on each side, for telling later which ones are new."""
        dataset, test = self.prepared.split.dataset, self.prepared.split.cohort.folds[0] == TEST
        names = {"patients": patient_names(dataset), "images": dataset.digests}
        sides = {
            side: {
                kind: sorted(workspace.pseudonyms(np.unique(known[among]))) for kind, known in names.items()
            }
            for side, among in (("training", ~test), ("test", test))
        }
        return {
            "key": workspace.key_id,
            "patients_known": self.prepared.checked.data.patients is not None,
            **sides,
        }

    def test(self, classifier: Classifier) -> np.ndarray:
        """The only place where test images meet a network. The result is not yet calibrated."""
        pixels, rows = (
            np.load(self.prepared.split.dataset.store.path, mmap_mode="r"),
            self.prepared.cohort.test.rows,
        )
        tested = np.concatenate(
            [classifier.predict(pixels[chunk]) for chunk in np.array_split(rows, len(rows) // CHUNK + 1)]
        )
        with atomic(self.search.folder.test_predictions) as scratch:
            np.save(scratch, classifier.rule("image").calibrate(tested))
        return tested

    def concluded(self, tested: np.ndarray, level: Level) -> Predictions:
        return Predictions.pooled(self.prepared.cohort.test, tested, level, self.judge.pooling).under(
            self.choice.rules[level]
        )

    def scores(self, tested: np.ndarray) -> dict[Level, LevelScores]:
        aim = self.prepared.aim
        return {
            level: LevelScores(cv=cv, test=score(self.concluded(tested, level), aim.classes, aim.ordered))
            for level, cv in self.choice.scores.items()
        }
