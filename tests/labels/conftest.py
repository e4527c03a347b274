from pathlib import Path

import pytest

from search.data.labels import label
from search.data.samples import Found, Sample
from search.space.data import DataSettings

ROOT = Path("/study/images")


@pytest.fixture
def labelled(tmp_path):
    """Labels files that need not exist. A file is a path or (path, fields); a table may be its text."""

    def run(files, *tables, column=None, patient=None, **settings):
        described = [(file, {}) if isinstance(file, str) else file for file in files]
        samples = [Sample(ROOT / name, ROOT / name, **fields) for name, fields in described]
        paths = [tmp_path / f"{n}.csv" if isinstance(table, str) else table for n, table in enumerate(tables)]
        for path, table in zip(paths, tables, strict=True):
            if isinstance(table, str):
                path.write_bytes(table.encode())
        return label(Found(samples), ROOT, paths, column, patient, DataSettings(**settings))

    return run
