"""The connection to MLflow."""

from pathlib import Path

import mlflow
from sqlalchemy import URL

from search.errors import InputError


def connect() -> mlflow.MlflowClient:
    """`MLFLOW_TRACKING_URI`, or else the file in the working folder that plain `mlflow ui` opens."""
    if mlflow.is_tracking_uri_set():
        try:
            client = mlflow.MlflowClient()
            client.search_registered_models(max_results=1)
        except Exception as error:  # whatever the store's driver raises; its message may hold the password
            cause = type(error).__name__
            raise InputError(
                f"The MLflow store in MLFLOW_TRACKING_URI cannot be used ({cause}). "
                "It must be a reachable server or a database URL, such as sqlite:///mlflow.db."
            ) from error
        return client
    uri = URL.create("sqlite", database=str(Path.cwd() / "mlflow.db")).render_as_string()
    return mlflow.MlflowClient(uri, uri)
