"""The Python API: everything that the `search` command does, for scripts and notebooks."""

from search.api.browsing import Listing, ShownModel, ShownSearch, init, listing, show, ui
from search.api.evaluating import Evaluation, evaluate
from search.api.explaining import explain
from search.api.predicting import predict
from search.api.preparing import check
from search.api.progress import Progress
from search.api.promoting import Promotion, PromotionRefused, promote, rollback
from search.api.results import Checked, Result, Unsplittable
from search.api.running import run
from search.data.dataset import DataOptions
from search.errors import InputError, SearchError

__all__ = [
    "Checked",
    "DataOptions",
    "Evaluation",
    "InputError",
    "Listing",
    "Progress",
    "Promotion",
    "PromotionRefused",
    "Result",
    "SearchError",
    "ShownModel",
    "ShownSearch",
    "Unsplittable",
    "check",
    "evaluate",
    "explain",
    "init",
    "listing",
    "predict",
    "promote",
    "rollback",
    "run",
    "show",
    "ui",
]
