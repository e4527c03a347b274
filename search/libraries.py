"""Settings that the libraries read once, when they are imported. `search/__init__.py` applies them."""

import gc
import importlib
import logging
import os
import sys

DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",  # or a server that is down is waited on for four minutes
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_UV_AUTO_DETECT": "false",  # or the working folder's uv.lock is copied into each model
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_VERBOSITY": "error",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on every system, this keeps a local cluster on loopback
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or `uv run` uploads the working folder, patient data included
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output cannot be silenced
    "RAY_worker_niceness": "0",  # Ray's 15 starves trials whenever anything else runs
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # the study is the record; Tune's snapshots are never read
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "1",  # off by default on some AMD processors, where it is half again as fast
    "CUDA_DEVICE_ORDER": "PCI_BUS_ID",  # so that CUDA numbers GPUs as the driver and nvidia-smi do
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",  # these two let trials share a GPU
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}


def configure() -> None:
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    # Behind a mirror these are often set to decades, and Hugging Face's HTTP client overflows past 24 days.
    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        if (seconds := os.environ.get(name, "")).isdecimal():
            os.environ[name] = str(min(int(seconds), 86_400))


def collect_rarely() -> None:
    """For our own processes. Searching the libraries' objects for cycles takes a fifth of importing them."""
    gc.set_threshold(100_000, 20, 100)


def load_keras() -> None:
    """Import Keras without the lines that TensorFlow's native code prints before it reads its log level."""
    if "keras" in sys.modules:
        return
    standard_error = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        importlib.import_module("keras")
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
