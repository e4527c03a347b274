"""The baseline beside each quality figure: logistic regression on all stages of a frozen ResNet-18.

    python benchmarks/probe.py searches/rccgnet-1 [MORE SEARCHES]

It is trained and tested on each search's own split; its penalty is chosen on the search's folds.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from search.inference.images import resize
from search.scoring.scores import Predictions
from search.training import networks
from search.trials.stored import StoredSearch
from search.workspace import SearchFolder

PROBE = {
    "model": "transfer",
    "backbone": "resnet18",
    "freeze_ratio": 1,
    "pooled_stages": "all",
    "image_size": 96,
}


def features_of(store: Path) -> np.ndarray:
    frozen, pixels = networks.build(PROBE, 2).frozen, np.load(store, mmap_mode="r")
    batches = np.array_split(pixels, len(pixels) // 32)
    return np.concatenate(
        [
            frozen.predict_on_batch(np.array([resize(one, 96) for one in batch], "float32"))
            for batch in batches
        ]
    )


if __name__ == "__main__":
    features: dict[str, np.ndarray] = {}
    for folder in map(Path, sys.argv[1:]):
        search = StoredSearch(SearchFolder(folder))
        store, training, test = search.record["pixels"], search.cohort.training, search.cohort.test
        if store not in features:
            features[store] = features_of(folder.parent / "_cache" / "pixels" / store)
        probe = GridSearchCV(
            make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
            {"logisticregression__C": [1e-3, 3e-3, 1e-2]},
            scoring="roc_auc_ovr",
            cv=PredefinedSplit(training.folds[0]),
        ).fit(features[store][training.rows], training.labels)
        tested = Predictions(test.labels, probe.predict_proba(features[store][test.rows]), test.groups)
        print(f"{folder}: test AUC {tested.value('roc_auc'):.3f}")
