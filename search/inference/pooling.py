"""From the probabilities of images to those of the slides or patients they belong to."""

from typing import Literal

import numpy as np

Level = Literal["image", "slide", "patient"]
Pooling = Literal["mean", "max", "top_k"]
TOP_K = 10


def pool(probabilities: np.ndarray, units: np.ndarray, method: Pooling) -> np.ndarray:
    """(images, classes) to (units, classes), in the order of `np.unique(units)`; rows sum to one."""
    import pandas as pd  # every command imports the names above, and most need no pandas

    table = pd.DataFrame(probabilities)
    if method != "mean":
        ranks = table.groupby(units).rank(method="first", ascending=False)
        table = table.where(ranks <= (1 if method == "max" else TOP_K))
    pooled = table.groupby(units).mean().to_numpy()
    return pooled / pooled.sum(axis=1, keepdims=True)
