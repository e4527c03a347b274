from .browsing import Listing, ShownModel, ShownSearch, listing, show, ui
from .caching import CacheUse, cache
from .evaluating import Evaluation, evaluate
from .explaining import explain
from .initialising import init
from .predicting import predict
from .preparing import DataOptions, InputError, check
from .progress import Progress
from .promoting import Promotion, PromotionRefused, SearchError, promote, rollback
from .results import Checked, Result, Unsplittable
from .resuming import resume
from .running import run

__all__ = [
    "CacheUse",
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
    "cache",
    "check",
    "evaluate",
    "explain",
    "init",
    "listing",
    "predict",
    "promote",
    "resume",
    "rollback",
    "run",
    "show",
    "ui",
]
