"""Where a study is kept: a file in its search's folder, or a database server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, create_engine, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from search.errors import InputError, SearchError, first_line

VARIABLE = "ONCOSEARCH_STUDY_URL"


def chosen() -> str | None:
    """The database that the environment names, in a form that is safe to store."""
    if not (given := os.environ.get(VARIABLE)):
        return None
    public = _public(given)
    try:
        with create_engine(given).connect():
            return public
    except (SQLAlchemyError, ImportError) as error:
        advice = " Install the 'postgres' extra." * isinstance(error, ImportError)
        raise InputError(
            f"The database in {VARIABLE} cannot be used ({first_line(error)}).{advice}"
        ) from None


def of_file(path: Path) -> str:
    return URL.create("sqlite", database=str(path)).render_as_string()


def with_password(stored: str) -> str:
    """The environment's URL, if it is of the same database. Otherwise the driver looks for a password."""
    given = os.environ.get(VARIABLE)
    return given if given and _public(given) == stored else stored


def _public(given: str) -> str:
    try:
        url = make_url(given).difference_update_query(["password", "sslpassword"])
    except (ArgumentError, ValueError):  # their messages quote it
        url = None
    if url is None or given.count("@") > 1:
        raise InputError(
            f"{VARIABLE} must look like postgresql://USER:PASSWORD@HOST/DATABASE, any other @ written %40."
        )
    return str(URL.create(url.drivername, url.username, None, url.host, url.port, url.database, url.query))


@contextmanager
def reporting_faults() -> Iterator[None]:
    from optuna.exceptions import StorageInternalError  # commands that open no study need no Optuna

    try:
        yield
    except (SQLAlchemyError, StorageInternalError, ImportError) as error:
        cause = error.__cause__ if isinstance(error.__cause__, Exception) else error
        raise SearchError(f"The study's database cannot be used ({first_line(cause)}).") from None
