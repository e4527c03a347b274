"""What both hand-built searches share: a finished search's split as arrays in memory, and `model.fit`.

They borrow the networks, the augmentation and the schedule, so that only the machinery differs. On
a processor they train in float32: over these spaces, stock Keras is slower in bfloat16 even where it is
native.
"""

import csv
import json
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from sklearn.metrics import roc_auc_score

from search.inference.images import resize
from search.inference.poses import posed
from search.libraries import load_keras
from search.space.recipe import Recipe
from search.space.schema import Space
from search.trials.plan import Plan


@dataclass(frozen=True)
class Job:
    space: Space
    plan: Plan
    seed: int
    images: np.ndarray
    labels: np.ndarray
    folds: np.ndarray
    """From 1; the test set is 0."""

    @classmethod
    def like(cls, folder: Path, size: int) -> "Job":
        record = json.loads((folder / "search.json").read_text())
        with (folder / "samples.csv").open() as file:
            rows = list(csv.DictReader(file))
        with ThreadPoolExecutor() as pool:
            images = list(
                pool.map(lambda row: resize(cv2.imread(row["path"], cv2.IMREAD_COLOR_RGB), size), rows)
            )
        labels = np.unique([row["label"] for row in rows], return_inverse=True)[1]
        folds = np.array([0 if row["fold"] == "test" else int(row["fold"]) for row in rows])
        return cls(
            Space(**record["space"]), Plan(**record["plan"]), record["seed"], np.array(images), labels, folds
        )

    def auc(self, fold: int, probabilities: np.ndarray) -> float:
        return float(
            roc_auc_score(np.eye(self.labels.max() + 1)[self.labels[self.folds == fold]], probabilities)
        )

    def network(self, values: dict):
        load_keras()
        from search.training import networks

        precision = self.plan.precision if self.plan.gpus else "float32"
        return networks.build(values, int(self.labels.max()) + 1, precision).whole

    def predict(self, model, fold: int, poses=(0,)) -> np.ndarray:
        images = self.images[self.folds == fold].astype("float32")
        return np.mean(
            [model.predict(posed(images, pose), batch_size=64, verbose=0) for pose in poses], axis=0
        )

    def fit(self, model, values: dict, fold: int, epochs: int, **options):
        import keras
        from imblearn.over_sampling import SMOTE

        from search.training.augmentation import augment
        from search_models.adabound import AdaBound

        recipe, rng = Recipe.of(values), np.random.default_rng([self.seed, fold])
        training = ~np.isin(self.folds, (0, fold))
        x, y = self.images[training].astype("float32"), self.labels[training]
        steps, weights = math.ceil(len(y) / recipe.batch_size), np.ones(y.max() + 1, "float32")
        if recipe.balance == "smote":
            flat, y = SMOTE(random_state=0).fit_resample(x.reshape(len(x), -1), y)
            x = flat.reshape(-1, *x.shape[1:])
        elif recipe.balance == "class_weights":
            weights *= np.bincount(y).mean() / np.bincount(y)

        def batches():
            while True:
                order = rng.permutation(len(y))
                for start in range(0, len(y) - recipe.batch_size + 1, recipe.batch_size):
                    batch = order[start : start + recipe.batch_size]
                    yield augment(x[batch], recipe, rng), y[batch], weights[y[batch]]

        total, peak = steps * (epochs - options.get("initial_epoch", 0)), recipe.learning_rate
        rate = keras.optimizers.schedules.CosineDecay(
            peak / 10, total - total // 10, warmup_target=peak, warmup_steps=total // 10
        )
        optimizer = (
            keras.optimizers.Adam(rate) if recipe.optimizer == "adam" else AdaBound(rate, base_rate=peak)
        )
        model.compile(optimizer, "sparse_categorical_crossentropy")
        return model.fit(batches(), steps_per_epoch=steps, epochs=epochs, shuffle=False, verbose=0, **options)
