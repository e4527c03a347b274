import os
from pathlib import Path

import pytest
from hypothesis import settings

import search  # noqa: F401  (it configures the libraries, which must happen before they are imported)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which are not part of the project."""
    folder = os.environ.get("ONCOSEARCH_TEST_DATA")
    if not folder:
        pytest.skip("ONCOSEARCH_TEST_DATA is not set")
    return Path(folder).resolve()
