"""Training one configuration on one fold. Nothing here knows of Ray, Optuna or MLflow."""
