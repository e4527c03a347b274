"""Wrapping a classifier's folder as an MLflow model that needs neither this project nor a pickle."""

import shutil
import sys
import warnings
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import mlflow
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

from search import inference
from search.inference import ARTIFACT
from search.storage import digest

REQUIREMENTS = (
    "mlflow",
    "keras",
    "tensorflow",
    "openvino",
    "numpy",
    "pandas",
    "pillow",
    "opencv-python-headless",
    "pydicom",
    "pylibjpeg",
    "pylibjpeg-openjpeg",
    "python-gdcm",
)


def package(classifier: Path, classes: Sequence[str], layer_packages: Iterable[str], scratch: Path) -> Path:
    """The model's folder, made inside `scratch`."""
    sources = sorted(Path(inference.__file__).parent.glob("*.py"))
    # Named by its content, so that models of different releases can be loaded into one process.
    code = scratch / f"oncosearch_inference_{digest([source.read_bytes() for source in sources])[:12]}"
    code.mkdir()
    for source in sources:
        shutil.copy(source, code)
    entry = scratch / "model.py"
    entry.write_text(
        f"from mlflow.models import set_model\n\nfrom {code.name}.served import ServedClassifier\n\n"
        "set_model(ServedClassifier())\n"
    )
    outputs = [ColSpec("string", "prediction"), *(ColSpec("double", f"p_{name}") for name in classes)]
    packages = sorted({*REQUIREMENTS, *(name.replace("_", "-") for name in layer_packages)})
    with (
        # MLflow imports the entry to check it, before it has put the code on the import path.
        patch.object(sys, "path", [str(scratch), *sys.path]),
        # It also reads every installed package's list of files, to find that the pins are those installed.
        patch("mlflow.utils.environment.warn_dependency_requirement_mismatches"),
        warnings.catch_warnings(action="ignore"),
    ):
        mlflow.pyfunc.save_model(
            scratch / "model",
            python_model=str(entry),
            code_paths=[str(code)],
            artifacts={ARTIFACT: str(classifier)},
            signature=ModelSignature(Schema([ColSpec("binary", "image")]), Schema([*outputs])),
            pip_requirements=[f"{name}=={version(name)}" for name in packages],
        )
    return scratch / "model"
