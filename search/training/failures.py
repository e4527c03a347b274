"""Telling what ends one trial from what ends the search."""

import errno
from pathlib import Path

from search.errors import first_line
from search.training.records import Failed, Halted

DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO, errno.ESTALE)


def failure(error: Exception, workspace: Path) -> Failed | Halted:
    """Equal causes get equal words, so that they can be counted."""
    if isinstance(error, OSError) and (
        error.errno in DISK_FAULTS or Path(str(error.filename)).is_relative_to(workspace)
    ):
        return Halted(f"A trial cannot use the workspace: {error.strerror}.")
    exhausted = "ResourceExhausted" in type(error).__name__ or "RESOURCE_EXHAUSTED" in str(error)
    if exhausted or isinstance(error, MemoryError):
        return Failed("out of memory; try a smaller batch_size or image_size, or fewer workers")
    return Failed(first_line(error))
