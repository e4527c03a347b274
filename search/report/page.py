"""Filling in the report's templates. Everything that reaches them is escaped."""

from typing import Any

import jinja2

from search import phrases

METRIC_NAMES = {
    "roc_auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "specificity": "Specificity",
    "f1": "F1",
    "mcc": "Matthews correlation",
    "kappa": "Kappa",
    "quadratic_kappa": "Quadratic-weighted kappa",
    "dor": "Diagnostic odds ratio",
    "log_loss": "Log loss",
    "calibration_error": "Calibration error",
}


def render(template: str, **context: Any) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("search.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters |= {
        "clock": phrases.clock,
        "settings": phrases.settings,
        "counted": phrases.counted,
        "number": "{:,}".format,
    }
    return pages.get_template(template).render(metric_names=METRIC_NAMES, **context).strip()
