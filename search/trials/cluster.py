"""A private Ray cluster on this machine, which talks to nothing but loopback."""

import logging
import os
import secrets
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil
import ray

OBJECT_STORE_BYTES = 100 * 2**20
"""Only small messages pass through Ray; pixels and weights go by file."""


@contextmanager
def local_cluster(cores: int, gpus: int) -> Iterator[Path]:
    """Yields a scratch folder. On leaving, the folder and every process that Ray started are gone."""
    earlier = set(psutil.Process().children(recursive=True))
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    # Ray's sockets lie 75 characters below this, and a socket's path may have about 100.
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) < 25 else "/tmp"
    with tempfile.TemporaryDirectory(prefix="ray", dir=parent, ignore_cleanup_errors=True) as scratch:
        # Unless its home holds this file, Ray asks cloud metadata addresses where it is running.
        Path(scratch, "ray_bootstrap_config.yaml").write_text("{}")
        try:
            # Workers import from the folder that Ray is started in, where users have modules of their own.
            with (
                patch.dict(os.environ, HOME=scratch),
                chdir(scratch),
                warnings.catch_warnings(action="ignore"),
            ):
                ray.init(
                    address="local",
                    num_cpus=cores,
                    num_gpus=gpus,
                    object_store_memory=OBJECT_STORE_BYTES,
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.CRITICAL,
                    _temp_dir=scratch,
                )
            yield Path(scratch)
        finally:
            started = set(psutil.Process().children(recursive=True)) - earlier
            ray.shutdown()
            for process in started:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
