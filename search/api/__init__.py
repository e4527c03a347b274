"""The Python API: everything that the `search` command does, for scripts and notebooks."""

from search.api.explaining import explain
from search.api.predicting import predict
from search.api.preparing import check
from search.api.progress import Progress
from search.api.results import Checked, Result
from search.api.running import run
from search.data.dataset import DataOptions
from search.errors import InputError, SearchError

__all__ = [
    "Checked",
    "DataOptions",
    "InputError",
    "Progress",
    "Result",
    "SearchError",
    "check",
    "explain",
    "predict",
    "run",
]
