"""The MLflow face of a registered model."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import PythonModel, PythonModelContext

from . import ARTIFACT
from .classifier import Classifier
from .images import UnreadableImage, decode, resize


class ServedClassifier(PythonModel):
    """Takes a table whose column `image` holds the bytes of image files."""

    def load_context(self, context: PythonModelContext) -> None:
        self._classifier = Classifier(Path(context.artifacts[ARTIFACT]))

    def predict(
        self, context: PythonModelContext, model_input: pd.DataFrame, params: Any = None
    ) -> pd.DataFrame:
        classifier = self._classifier
        if model_input.empty:
            raise MlflowException.invalid_parameter_value("Give at least one image.")
        images = []
        for row, content in enumerate(model_input["image"]):
            try:
                images.append(
                    resize(decode(bytes(content), None, classifier.ct_window), classifier.store_size)
                )
            except UnreadableImage as error:
                raise MlflowException.invalid_parameter_value(f"Image {row}: {error}.") from None
        return pd.DataFrame(classifier.columns(classifier.predict(np.stack(images)), "image"))
