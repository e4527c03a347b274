"""A member's networks as one OpenVINO graph, which predicts on a processor without importing Keras."""

import sys
import threading
from collections import deque
from pathlib import Path

import numpy as np

# Importing OpenVINO sends a usage event, unless it cannot find this package. So import it only from here.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino  # noqa: E402

BATCH_PIXELS = 131_072
LARGEST_BATCH = 16
"""Larger batches are no faster, and are harder to share among many cores."""
FEW = 4
"""Up to this many images run one by one on all cores. More run a batch a core."""
SETTINGS = {
    "INFERENCE_PRECISION_HINT": "f32",  # the default is 16 bits on processors that have them
    "ENABLE_CPU_PINNING": False,
}


class Compiled:
    """Any number of threads may call it."""

    def __init__(self, graph: openvino.Model | Path) -> None:
        self._core = openvino.Core()
        self._graph = self._core.read_model(graph) if isinstance(graph, Path) else graph
        self.image_size: int = self._graph.input().partial_shape[1].get_length()
        self._plans: dict[tuple[int, str], openvino.CompiledModel] = {}
        self._lock = threading.Lock()

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """(n, classes) probabilities for uint8 (n, image_size, image_size, 3)."""
        full = min(max(1, BATCH_PIXELS // self.image_size**2), LARGEST_BATCH)
        size, hint = (1, "LATENCY") if len(images) <= FEW else (full, "THROUGHPUT")
        plan = self._plan(size, hint)
        # Twice as many as run at once, so that no core waits for Python to hand it a batch.
        ahead = 2 * plan.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        running: deque[openvino.InferRequest] = deque()
        answers = []

        def finished() -> openvino.InferRequest:
            (request := running.popleft()).wait()
            answers.append(request.get_output_tensor().data.copy())
            return request

        for start in range(0, len(images), size):
            request = finished() if len(running) == ahead else plan.create_infer_request()
            request.start_async(images.take(range(start, start + size), axis=0, mode="clip"))
            running.append(request)
        while running:
            finished()
        return np.concatenate(answers)[: len(images)]

    def _plan(self, size: int, hint: str) -> openvino.CompiledModel:
        """Kernels are faster for a fixed batch size, so a short batch is filled up with its last image."""
        with self._lock:
            if (size, hint) not in self._plans:
                self._graph.reshape([size, self.image_size, self.image_size, 3])
                settings = {**SETTINGS, "PERFORMANCE_HINT": hint}
                self._plans[size, hint] = self._core.compile_model(self._graph, "CPU", settings)
            return self._plans[size, hint]
