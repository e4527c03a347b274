"""The connection to MLflow."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow.exceptions import MlflowException
from requests import RequestException
from sqlalchemy import create_engine
from sqlalchemy.exc import SQLAlchemyError

from search.errors import InputError, SearchError, first_line
from search.storage import atomic
from search.tracking.moving import follow_move
from search.trials.database import of_file

DATABASES = ("postgresql", "mysql", "mssql")

logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)  # it prints the errors that it raises


def connect() -> mlflow.MlflowClient:
    """`MLFLOW_TRACKING_URI`, or else the file in the working folder that plain `mlflow ui` opens."""
    file = Path.cwd() / "mlflow.db"
    if mlflow.is_tracking_uri_set() and mlflow.get_tracking_uri() not in (
        of_file(file),
        "sqlite:///mlflow.db",
    ):
        return _named_store()
    with reporting_faults():
        if not file.exists():
            _create(file)
        client = mlflow.MlflowClient(of_file(file), of_file(file))
        follow_move(of_file(file), file.with_name("mlruns"))
    return client


def _create(file: Path) -> None:
    """MLflow cannot go on from half its migrations, so the file appears only when they are all done."""
    with FileLock(file.with_name(".mlflow.lock")):
        if not file.exists():
            with atomic(file, durable=True) as scratch:
                mlflow.MlflowClient(of_file(scratch), of_file(scratch)).search_experiments()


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
