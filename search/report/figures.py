"""The report's charts, each as an address that holds its whole SVG."""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from search.scoring.metrics import probability_bins, sign
from search.scoring.scores import Predictions
from search.training.records import RUNGS
from search.trials.stored import StoredTrial

BLUE, GREY = "#1f5fa8", "#b4bac2"
STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # a class may be called $5
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
}
MOST_CURVES = 10


class Chart:
    """Draw on the axes that the block is given; afterwards `address` holds the picture."""

    address = ""

    @contextmanager
    def axes(self, x: str = "", y: str = "") -> Iterator[Axes]:
        with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):  # type: ignore[arg-type]
            figure = Figure((4.8, 3.5), layout="constrained")
            yield figure.add_subplot(xlabel=x, ylabel=y)
            figure.savefig(picture := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
        self.address = data_address("image/svg+xml", picture.getvalue())


def data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def progress(complete: Sequence[StoredTrial], metric: str) -> str:
    """By the time that all trials have taken, since the clock also runs while a search is stopped."""
    every = complete[0].search.study.outcomes()
    outcomes = sorted((trial.outcome for trial in complete), key=lambda outcome: outcome.ended)
    minutes = [sum(one.seconds for one in every if one.ended <= last.ended) / 60 for last in outcomes]
    scores = [outcome.score or 0 for outcome in outcomes]
    with (chart := Chart()).axes(
        "minutes of trials, all workers together", f"cross-validated {metric}"
    ) as axes:
        axes.step(
            minutes,
            list(accumulate(scores, max if sign(metric) > 0 else min)),
            BLUE,
            where="post",
            label="best so far",
        )
        axes.scatter(minutes, scores, color=GREY, zorder=3, label="complete trial")
        axes.set_xlim(left=0)
        axes.legend()
    return chart.address


def bars(values: Mapping[str, float], label: str) -> str:
    ranked = sorted(values, key=values.__getitem__)[-12:]
    with (chart := Chart()).axes(label) as axes:
        axes.barh(ranked, [values[name] for name in ranked], 0.6, color=BLUE)
    return chart.address


def learning(trials: Sequence[StoredTrial], best: StoredTrial, measure: str, label: str) -> str:
    """The first fold of every trial, the best drawn over the others."""
    with (chart := Chart()).axes("epochs in the first fold", label) as axes:
        for trial in [*trials[:100], best]:
            points = [point for point in trial.outcome.curve if point.step <= RUNGS]
            epochs, values = ([getattr(point, name) for point in points] for name in ("epochs", measure))
            [line] = axes.plot(epochs, values, ".-", color=BLUE if trial is best else GREY)
        axes.legend([line], [f"{best.name} (best)"])
        axes.set_xlim(left=0)
    return chart.address


def fold_boxes(ranked: Sequence[StoredTrial], metric: str) -> str:
    shown = ranked[:8][::-1]
    scores = [
        [point.fold_score for point in trial.outcome.curve if point.fold_score is not None] for trial in shown
    ]
    with (chart := Chart()).axes(f"{metric} of each fold") as axes:
        axes.boxplot(
            scores,
            orientation="horizontal",
            tick_labels=[trial.name for trial in shown],
            medianprops={"color": BLUE},
        )
        for place, folds in enumerate(scores, 1):
            axes.scatter(folds, [place] * len(folds), 12, GREY, zorder=3)
    return chart.address


def of_classes(predictions: Predictions, classes: tuple[str, ...], positive: str | None) -> dict[str, str]:
    """For the positive class of two, or else for each that is present."""
    shown = {
        n: name for n, name in enumerate(classes) if positive in (None, name) and n in predictions.labels
    }
    return {"roc": _roc(predictions, shown), "calibration": _calibration(predictions, shown)}


def _roc(predictions: Predictions, classes: Mapping[int, str]) -> str:
    with (chart := Chart()).axes("1 \N{MINUS SIGN} specificity", "recall") as axes:
        curves = [
            roc_curve(predictions.labels == label, predictions.probabilities[:, label])[:2]
            for label in classes
        ]
        _against_diagonal(axes, curves, list(classes.values()), "-")
    return chart.address


def _calibration(predictions: Predictions, classes: Mapping[int, str]) -> str:
    curves = []
    for label in classes:
        scores = predictions.probabilities[:, label]
        bins = [probability_bins(scores) == number for number in np.unique(probability_bins(scores))]
        curves.append(
            (
                [scores[one].mean() for one in bins],
                [(predictions.labels[one] == label).mean() for one in bins],
            )
        )
    with (chart := Chart()).axes("stated probability", "observed frequency") as axes:
        _against_diagonal(axes, curves, list(classes.values()), ".-")
    return chart.address


def _against_diagonal(axes: Axes, curves: Sequence[Sequence[Any]], names: list[str], style: str) -> None:
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    lines = [axes.plot(x, y, style)[0] for x, y in curves[:MOST_CURVES]]
    axes.legend(
        lines, [f" {name}" for name in names[:MOST_CURVES]], loc="lower right"
    )  # a leading _ would hide it
