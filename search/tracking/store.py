"""The connection to MLflow."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow.exceptions import MlflowException
from requests import RequestException
from sqlalchemy import URL, create_engine
from sqlalchemy.exc import SQLAlchemyError

from search.errors import InputError, SearchError, first_line
from search.tracking.moving import follow_move

DATABASES = ("postgresql", "mysql", "mssql")


def connect() -> mlflow.MlflowClient:
    """`MLFLOW_TRACKING_URI`, or else the file in the working folder that plain `mlflow ui` opens."""
    if mlflow.is_tracking_uri_set():
        return _named_store()
    uri = URL.create("sqlite", database=str(Path.cwd() / "mlflow.db")).render_as_string()
    # Two commands that both find no tables would both create them.
    with FileLock(Path.cwd() / ".mlflow.lock"), reporting_faults():
        client = mlflow.MlflowClient(uri, uri)
        follow_move(uri, Path.cwd() / "mlruns")
    return client


def _named_store() -> mlflow.MlflowClient:
    try:
        if (uri := mlflow.get_tracking_uri()).startswith(DATABASES):
            create_engine(uri).connect().close()  # MLflow itself would keep trying for minutes
        client = mlflow.MlflowClient()
        client.search_registered_models(max_results=1)
    except Exception as error:  # whatever the store's driver raises; its message may hold the password
        raise InputError(
            f"The MLflow store in MLFLOW_TRACKING_URI cannot be used ({type(error).__name__}). "
            "It must be a reachable server or a database URL, such as sqlite:///mlflow.db."
        ) from None
    return client


@contextmanager
def reporting_faults() -> Iterator[None]:
    try:
        yield
    except (MlflowException, RequestException, SQLAlchemyError) as error:
        raise SearchError(f"MLflow cannot be used ({first_line(error):.200}).") from None
