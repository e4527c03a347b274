"""A model version's description in the registry: its model card, in Markdown."""

import re

from search.api.results import Checked, LevelScores
from search.phrases import counted
from search.report.page import METRIC_NAMES
from search.tracking.runs import SearchRun

LIMITS = (
    "The scores hold for images like its test images; use `search evaluate` for another site or scanner.",
    "Research software, not a medical device.",
)
MOST_CLASSES = 20


def card(checked: Checked, scores: LevelScores, caveats: list[str], uses: int, tracked: SearchRun) -> str:
    data, run = checked.data, f"#/experiments/{tracked.experiment_id}/runs/{tracked.id}"
    classes = [_text(name[:60]) for name in data.classes]
    patients = f" of {counted(data.patients, 'patient')}" if data.patients else ""
    lines = [
        f"**Test {METRIC_NAMES[checked.metric]} by {checked.level}: {scores.test.overall[checked.metric]}.** "
        f"See its [search]({run}) and its [report]({run}/artifacts/report.html).",
        "",
        f"- Classes: {', '.join(classes[:MOST_CLASSES])}{', …' * (len(classes) > MOST_CLASSES)}",
        f"- Data: {counted(data.images, 'image')}{patients}, fingerprint `{data.fingerprint}`",
        f"- Its test patients had been scored {counted(uses, 'time')} when it was registered, "
        "this one included; the tag `test_uses` adds its promotions. "
        "Choosing among models on them wears them out.",
        *(f"- {_text(caveat)}" for caveat in caveats),
        *(f"- {limit}" for limit in LIMITS),
        "",
        "| Metric (95% interval) | Test | Corrected cross-validation |",
        "|---|---|---|",
        *(
            f"| {title}&emsp; | {scores.test.overall[name]}&emsp; | {scores.cv.overall[name]} |"
            for name, title in METRIC_NAMES.items()
            if name in scores.test.overall
        ),
    ]
    return "\n".join(lines)


def _text(words: str) -> str:
    """With whatever Markdown or HTML would act on written as a character reference."""
    return re.sub(r"[\\`*_\[\]<>&|#~@\n]|:(?=//)", lambda match: f"&#{ord(match[0])};", words)
