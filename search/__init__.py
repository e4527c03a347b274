"""AutoML and hyperparameter search for cancer imaging. The Python API is `search.api`."""

from search import libraries

libraries.configure()
