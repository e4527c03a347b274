"""The connection to MLflow."""

from pathlib import Path

import mlflow
from sqlalchemy import URL


def connect() -> mlflow.MlflowClient:
    """`MLFLOW_TRACKING_URI`, or else the file in the working folder that plain `mlflow ui` opens."""
    if mlflow.is_tracking_uri_set():
        return mlflow.MlflowClient()
    uri = URL.create("sqlite", database=str(Path.cwd() / "mlflow.db")).render_as_string()
    return mlflow.MlflowClient(uri, uri)
