"""Searches, models and promotions, as a person reads them."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from search.cli.summaries import SHOWN, show_excluded, show_result, table_of
from search.phrases import clock, counted, settings

if TYPE_CHECKING:  # each command imports only its own part of the API
    from search.api import Evaluation, Listing, Promotion, ShownModel, ShownSearch
    from search.promotion.history import Move


def show_listing(console: Console, listing: Listing) -> None:
    if not listing.searches:
        console.print("There are no searches here yet. Try: search run rccgnet")
    else:
        table = table_of("search", "started", "data", "test score", "model")
        for row in listing.searches:
            score = f"{row.metric} {row.test}" if row.state == "finished" else row.state
            table.add_row(row.name, f"{row.started:%Y-%m-%d %H:%M}", row.data, score, row.model)
        console.print(table)
    if listing.models:
        table = table_of("model", "champion", "challenger")
        for model in listing.models:
            table.add_row(
                model.name, *(str(model.aliases.get(alias, "none")) for alias in ("champion", "challenger"))
            )
        console.print()
        console.print(table)


def show_search(console: Console, shown: ShownSearch, workspace: Path) -> None:
    for trial in shown.trials:
        verdict = trial.reason or ("" if trial.score is None else f"{trial.score:.3f}")
        console.print(f"#{trial.number:<3} {clock(trial.seconds):>6}  {trial.state} {verdict}", end="  ")
        console.print(settings(trial.params), style="dim")
    if shown.result:
        show_result(console, shown.result, workspace)
    if shown.state != "finished":
        advice = f" Go on with: search resume {shown.name}" * (shown.state == "stopped")
        console.print(f"This search is {shown.state}.{advice}")


def show_model(console: Console, shown: ShownModel) -> None:
    from rich.markdown import Markdown

    aliases = f" ({', '.join(shown.aliases)})" if shown.aliases else ""
    console.print(
        f"{shown.name}, version {shown.version}{aliases}, from the search {shown.search}\n", style="bold"
    )
    # Its first line links to pages of MLflow's UI.
    console.print(Markdown(shown.card.partition("\n")[2]), soft_wrap=False, width=min(console.width, 110))
    for move in shown.moves:
        console.print(f"\n{move.when:%Y-%m-%d %H:%M} UTC, {move.who}: {_moved(move)}")
        console.print(f"  {move.why}", style="dim")


def show_promotion(console: Console, promotion: Promotion) -> None:
    for check in promotion.checks:
        console.print(
            f"{'pass' if check.passed else 'FAIL'}  {check.finding}", style="green" if check.passed else "red"
        )
    if promotion.move:
        show_move(console, promotion.move)


def show_move(console: Console, move: Move) -> None:
    console.print(_moved(move), style="bold")


def _moved(move: Move) -> str:
    before, after = (f"version {number}" if number else "none" for number in (move.before, move.after))
    return f"The champion went from {before} to {after} ({move.kind})."


def show_evaluation(console: Console, evaluation: Evaluation) -> None:
    data, left = evaluation.data, evaluation.trained_on
    scored = counted(data.patients, "patient") if data.patients else counted(data.images, "image")
    console.print(
        f"{evaluation.metric} {evaluation.test[evaluation.metric]} on {scored}\n", style="bold green"
    )
    table = table_of("95% intervals", *(f"by {level}" for level in evaluation.levels))
    for metric in dict.fromkeys((evaluation.metric, *SHOWN)):
        if metric in evaluation.test:
            table.add_row(metric, *(str(scores.overall[metric]) for scores in evaluation.levels.values()))
    console.print(table)
    console.print()
    if left:
        patients = f" of {counted(left.patients, 'patient')}" if left.patients else ""
        console.print(
            f"Left out because the model trained on them: {counted(left.images, 'image')}{patients}."
        )
    for caveat in evaluation.caveats:
        console.print(caveat, style="yellow")
    console.print(f"Report: {evaluation.report}")
    show_excluded(console, evaluation.excluded)
