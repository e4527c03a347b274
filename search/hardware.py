"""What this machine offers."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import joblib
import psutil
import pynvml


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


@dataclass(frozen=True)
class Gpu:
    memory_bytes: int
    bfloat16: bool


def gpus() -> list[Gpu]:
    """Those that NVIDIA's driver reports, less any that CUDA_VISIBLE_DEVICES hides by number."""
    found: list[Gpu] = []
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) in ("", "-1", "NoDevFiles"):
        return found
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        for device in map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount())):
            generation, _ = pynvml.nvmlDeviceGetCudaComputeCapability(device)
            found.append(Gpu(pynvml.nvmlDeviceGetMemoryInfo(device).total, bfloat16=generation >= 8))
    numbers = [number.strip() for number in (visible or "").split(",")]
    return [gpu for number, gpu in enumerate(found) if str(number) in numbers] or found
