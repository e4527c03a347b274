"""The hardware that trials run on: one machine, or all the nodes of a cluster together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from search import hardware

CORE_FLOPS = 8e10
GPU_SHARE_FLOPS = 3e12
WORKER_BYTES = 1.5e9
GPU_SHARE_BYTES = 6e9
LEAST_PER_GPU, MOST_PER_GPU = 2, 8
UNUSABLE_GPU = (
    "There is a GPU, but Keras's back end cannot use it. Install the 'gpu' extra (for JAX, its own CUDA "
    "build) and check the driver. To train on the processor instead, set CUDA_VISIBLE_DEVICES to nothing."
)


@dataclass(frozen=True)
class Machine:
    cores: int
    gpus: int
    memory_bytes: int
    bfloat16: bool
    """Whether what trains multiplies it natively: the GPUs if there are any."""
    gpu_bytes: int = 0
    """Of the smallest GPU."""
    node_cores: int | None = None
    """Of a cluster's smallest node."""

    @classmethod
    def this(cls) -> Self:
        gpus = hardware.gpus()
        bfloat16 = all(gpu.bfloat16 for gpu in gpus) if gpus else hardware.has_bfloat16()
        smallest = min((gpu.memory_bytes for gpu in gpus), default=0)
        return cls(hardware.cores(), len(gpus), hardware.memory_bytes(), bfloat16, smallest)

    @classmethod
    def joined(cls, nodes: Sequence[Self]) -> Self:
        """Where some nodes have GPUs, only those train."""
        nodes = [node for node in nodes if node.gpus] or nodes
        return cls(
            cores=sum(node.cores for node in nodes),
            gpus=sum(node.gpus for node in nodes),
            memory_bytes=sum(node.memory_bytes for node in nodes),
            bfloat16=all(node.bfloat16 for node in nodes),
            gpu_bytes=min(node.gpu_bytes for node in nodes),
            node_cores=min(node.cores for node in nodes),
        )

    @property
    def precision(self) -> str:
        return "mixed_bfloat16" if self.bfloat16 else "float32"

    @property
    def places(self) -> int:
        """How many trials it runs well side by side."""
        affordable = max(1, int(self.memory_bytes // WORKER_BYTES))
        per_gpu = min(max(LEAST_PER_GPU, int(self.gpu_bytes // GPU_SHARE_BYTES)), MOST_PER_GPU)
        return min(per_gpu * self.gpus or self.cores, self.cores, affordable)

    def threads(self, workers: int) -> int:
        return max(1, min(self.cores // workers, self.node_cores or self.cores))

    def flops(self, workers: int) -> float:
        """The nominal speed of each of these workers."""
        if self.gpus:
            return GPU_SHARE_FLOPS
        cores = min(self.cores / workers, self.node_cores or self.cores)
        return CORE_FLOPS * cores**0.7 * (1.6 if self.bfloat16 else 1)
