"""AutoML and hyperparameter search for cancer imaging."""
