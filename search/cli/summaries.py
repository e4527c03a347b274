"""The data, the plan and the result, as a person reads them."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from search.api.caching import CacheUse
from search.api.caveats import NOT_SEPARATED
from search.api.results import Checked, Count, DataSummary, ExcludedFile, Result, Unsplittable, printable
from search.data.samples import Excluded
from search.errors import some
from search.phrases import clock, counted, settings

SHOWN = ("roc_auc", "balanced_accuracy", "accuracy", "f1", "kappa", "quadratic_kappa")


def show_check(console: Console, checked: Checked | Unsplittable) -> None:
    data = checked.data
    _show_data(console, data)
    columns = {"all": data.classes, **data.splits}
    table = table_of("class", *columns)
    for name in data.classes:
        table.add_row(name, *(_count(counts[name]) for counts in columns.values()))
    console.print()
    console.print("Images (patients)" if data.patients else "Images", style="bold")
    console.print(table)
    show_excluded(console, data.excluded, limit=None)
    console.print()
    if isinstance(checked, Unsplittable):
        console.print(f"A search cannot run on this data yet. {checked.problem}", style="bold red")
    else:
        _show_plan(console, checked)


def show_start(console: Console, name: str, checked: Checked) -> None:
    console.print(f"\nSearch {name}", style="bold")
    _show_data(console, checked.data)
    if checked.data.excluded:
        console.print(f"{counted(len(checked.data.excluded), 'file')} left out; `search check` lists them.")
    _show_plan(console, checked)
    console.print()


def show_excluded(console: Console, files: Sequence[Excluded | ExcludedFile], limit: int | None = 5) -> None:
    by_reason = defaultdict(list)
    for file in files:
        by_reason[file.reason].append(printable(file.path))
    for reason, paths in sorted(by_reason.items(), key=lambda entry: -len(entry[1])):
        console.print(f"\nLeft out, {reason} ({len(paths):,}):", style="yellow")
        more = [f"and {len(paths) - limit:,} more"] if limit and len(paths) > limit else []
        console.out("\n".join(f"  {line}" for line in [*paths[:limit], *more]))


def show_result(console: Console, result: Result, workspace: Path) -> None:
    data = result.data
    tested = "test images" if data.patients is None else "test patients"
    synthetic = " (synthetic data)" if data.synthetic else ""
    console.print(
        f"\n{result.metric} {result.test[result.metric]} on the {tested}{synthetic}\n", style="bold green"
    )

    table = table_of(f"by {result.level}", "test (95% interval)", "corrected cross-validation")
    for metric in dict.fromkeys((result.metric, *SHOWN)):
        if metric in result.test:
            table.add_row(metric, str(result.test[metric]), str(result.cv[metric]))
    for level, other in result.levels.items():
        if level != result.level:
            cells = (str(side.overall[result.metric]) for side in (other.test, other.cv))
            table.add_row(f"{result.metric} by {level}", *cells)
    console.print(table)
    console.print()
    for caveat in result.caveats:
        console.print(caveat, style="yellow")
    for cause, count in result.failures.items():
        console.print(f"{counted(count, 'trial')} failed: {cause}", style="red")

    trials = ", ".join(f"{count} {state}" for state, count in result.trials.items() if count)
    console.print(f"Trials: {trials}, in {clock(result.seconds)}.")
    console.print(f"Best trial: {result.best.name}, {settings(result.best.params)}")
    if result.ensemble:
        console.print(result.ensemble.verdict)
    console.print(f"Report: {workspace / result.name / 'report.html'}")
    console.print(f"Registered {result.model.uri} as the challenger.")
    model = shlex.quote(f"{result.model.name}@challenger")
    example = shlex.quote(str(workspace / "_cache/synthetic/grade4")) if data.synthetic else "PATH"
    console.print("\nNext", style="bold")
    console.print(f"  search predict {model} {example} --out predictions.csv")
    console.print(f"  search explain {model} {example} --out pictures")
    console.print(f"  search promote {shlex.quote(result.model.name)} --version {result.model.version}")
    console.print("  search ui")


def show_cache(console: Console, use: CacheUse) -> None:
    table = table_of("cache", "GB")
    for part, gigabytes in use.gigabytes.items():
        table.add_row(part, f"{gigabytes:.2f}")
    console.print(table)
    console.print(f"\nPixels and tiles are limited to {use.limit_gb:g} GB; the least recently used go first.")


def _show_data(console: Console, data: DataSummary) -> None:
    images = counted(data.images, "synthetic image" if data.synthetic else "image")
    patients = f" of {counted(data.patients, 'patient')}" if data.patients else ""
    column = f" from '{data.label_column}'" if data.label_column else ""
    console.print(
        f"Data: {images}{patients}, {len(data.classes)} classes{column} ({some(data.classes, 8)}), "
        f"{counted(data.duplicates, 'duplicate')}."
    )
    if data.patients_from is None:
        console.print(NOT_SEPARATED, style="yellow")
    elif not data.synthetic:
        console.print(f"Patient IDs come from {data.patients_from}.")
    for note in data.notes:
        console.print(note, style="yellow")


def _show_plan(console: Console, checked: Checked) -> None:
    plan, data = checked.plan, checked.data
    limits = [clock(plan.seconds)] if plan.seconds else []
    limits += [counted(plan.trials, "trial")] if plan.trials is not None else []
    hardware = counted(plan.gpus, "GPU") if plan.gpus else counted(plan.cores, "core")
    each = f", up to about {clock(plan.trial_seconds)} each" if plan.seconds else ""
    console.print(
        f"Plan: {' or '.join(limits)} on {hardware} in {plan.precision}; {plan.workers} at a time{each}."
    )
    aside = "your test folder" if data.own_test else "the test set"
    training = _part(plan.training_images, data.images - data.test_images)
    console.print(
        f"  {checked.metric} by {checked.level}; {training} images in {plan.folds} folds, "
        f"{_part(plan.test_images, data.test_images)} in {aside}"
    )
    for model, family in plan.families.items():
        console.print(
            f"  {model}: {family.image_size} px, batch {family.batch_size}, ~{family.epochs:g} epochs"
        )


def _part(used: int, whole: int) -> str:
    return f"{whole:,}" if used >= whole else f"{used:,} (of {whole:,})"


def _count(count: Count) -> str:
    return f"{count.images:,}" + ("" if count.patients is None else f" ({count.patients:,})")


def table_of(first: str, *others: str) -> Table:
    table = Table(first, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in others:
        table.add_column(heading, justify="right")
    return table
