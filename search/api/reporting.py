"""Gathering a search's report. The copy for MLflow is the same page without any patient's image."""

import io
from contextlib import suppress

import numpy as np
import pandas as pd

from search.api.finishing import Finisher
from search.api.results import Result
from search.inference.classifier import Classifier
from search.report import figures, page
from search.report.overlays import Unexplainable, overlays
from search.scoring.metrics import sign
from search.scoring.scores import Predictions
from search.storage import atomic
from search.tracking.runs import SearchRun

CASES = 3
"""Right ones, and as many wrong ones."""


def publish(
    result: Result, finisher: Finisher, classifier: Classifier, tested: np.ndarray, tracked: SearchRun
) -> None:
    search, test = finisher.search, finisher.prepared.cohort.test
    scores = finisher.choice.uncorrected
    leaderboard = sorted(
        zip(finisher.complete, scores, strict=True), key=lambda row: -sign(result.metric) * row[1]
    )
    ranked = [trial for trial, _ in leaderboard]
    own = [trial for trial in ranked if trial.search is search]
    importances = search.study.importances()
    weights = (
        {f"{one.name} {one.model}": one.weight for one in result.ensemble.members} if result.ensemble else {}
    )
    charts = {
        **figures.of_classes(finisher.concluded(tested, result.level), classifier.classes, result.positive),
        "progress": own and figures.progress(own, result.metric),
        "folds": figures.fold_boxes(ranked, result.metric),
        "loss": figures.learning(finisher.trials, ranked[0], "loss", "training loss"),
        "auc": figures.learning(finisher.trials, ranked[0], "auc", "held-out AUC"),
        "importance": importances and figures.bars(importances, "importance"),
        "ensemble": weights and figures.bars(weights, "weight"),
    }
    context = {
        "result": result,
        "space": search.space,
        "record": search.record,
        "tested": len(np.unique(test.patients)) if result.data.patients else len(test),
        "families": sorted({trial.values["model"] for trial in finisher.trials}),
        "leaderboard": leaderboard,
        "charts": charts,
    }
    tracked.client.log_text(tracked.id, page.render("search.html", cases=None, **context), "report.html")
    cases = []
    with suppress(Unexplainable):
        cases = _cases(finisher, classifier, finisher.concluded(tested, "image"))
    with atomic(search.folder.report) as scratch:
        scratch.write_text(page.render("search.html", cases=cases, **context), encoding="utf-8")


def _cases(finisher: Finisher, classifier: Classifier, images: Predictions) -> list[tuple[str, str]]:
    """Overlays of typical right and wrong test images, spread over the classes, with their captions."""
    labels, predicted = images.labels, images.predicted
    sureness = pd.Series(images.probabilities[np.arange(len(labels)), predicted])
    # The surest images tend to be freaks, such as empty glass.
    typical = np.argsort(
        (sureness - sureness.groupby([labels, predicted]).transform("median")).abs().to_numpy()
    )
    chosen = []
    for right in (True, False):
        candidates = typical[(labels == predicted)[typical] == right]
        turn = pd.Series(candidates).groupby(labels[candidates]).cumcount()
        chosen += candidates[np.argsort(turn, kind="stable")][:CASES].tolist()
    pixels = np.load(finisher.prepared.split.dataset.store.path, mmap_mode="r")[
        finisher.prepared.cohort.test.rows[chosen]
    ]
    cases = []
    for position, picture in zip(chosen, overlays(classifier, pixels, quick=True), strict=True):
        picture.save(encoded := io.BytesIO(), "JPEG", quality=85)
        truth, answer = (classifier.classes[label] for label in (labels[position], predicted[position]))
        caption = f"Right: {truth}." if truth == answer else f"Wrong: {truth} taken for {answer}."
        cases.append((figures.data_address("image/jpeg", encoded.getvalue()), caption))
    return cases
