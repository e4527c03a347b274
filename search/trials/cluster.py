"""Ray: a private cluster on this machine, which talks to nothing but loopback, or the user's own."""

import logging
import os
import secrets
import signal
import socket
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import psutil
import ray

from search.errors import InputError, first_line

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
            with patch.dict(os.environ, HOME=scratch), chdir(scratch):
                _connect(
                    "local",
                    num_cpus=cores,
                    num_gpus=gpus,
                    object_store_memory=OBJECT_STORE_BYTES,
                    include_dashboard=False,
                    _temp_dir=scratch,
                )
            yield Path(scratch)
        finally:
            started = set(psutil.Process().children(recursive=True)) - earlier
            ray.shutdown()
            for process in started:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


@contextmanager
def existing_cluster(address: str, shared: Path) -> Iterator[Path]:
    """Yields a scratch folder within `shared`. On leaving, our workers end and the cluster stays."""
    if "://" in address:
        raise InputError("--address takes HOST:PORT or auto, not Ray Client. Run on one of the nodes.")
    with tempfile.TemporaryDirectory(prefix=".ray", dir=shared, ignore_cleanup_errors=True) as scratch:
        try:
            try:
                if address != "auto":  # Ray itself would keep trying for many minutes
                    parts = urlsplit(f"//{address}")
                    socket.create_connection((parts.hostname, parts.port or 0), timeout=5).close()
                with chdir(scratch):
                    _connect(address)
            except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                raise InputError(
                    f"The Ray cluster at {address} cannot be joined ({first_line(error)}). "
                    "Run this on one of its nodes, with its token."
                ) from None
            yield Path(scratch)
        finally:
            ray.shutdown()


def _connect(address: str, **options: Any) -> None:
    ours = signal.getsignal(signal.SIGTERM)
    with warnings.catch_warnings(action="ignore"):
        ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, **options)
    with suppress(ValueError, TypeError):  # only the main thread has handlers
        signal.signal(signal.SIGTERM, ours)  # Ray's own prints a stack trace
