"""What this machine offers."""

from contextlib import suppress
from pathlib import Path

import joblib
import psutil


def cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    return joblib.cpu_count()


def has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 natively; emulating it is slower than float32."""
    with suppress(OSError):
        return not {"avx512_bf16", "amx_bf16"}.isdisjoint(Path("/proc/cpuinfo").read_text().split())
    return False


def memory_bytes() -> int:
    """The machine's memory, or its container's limit."""
    with suppress(OSError, ValueError):
        return min(int(Path("/sys/fs/cgroup/memory.max").read_text()), psutil.virtual_memory().total)
    return psutil.virtual_memory().total
