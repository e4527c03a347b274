"""The learning rate over a fold, and when to stop early."""

import math

from search.space.recipe import Recipe

WARM_UP = 0.1
PLATEAU_EPOCHS = 5
LEAST_GAIN = 1e-4


class Schedule:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._best = -math.inf
        self._stale_epochs = 0
        self._halvings = 0

    @property
    def watches(self) -> bool:
        """Whether it needs a score after each epoch, from patients set aside within the training fold."""
        return self._recipe.schedule == "plateau" or self._recipe.patience is not None

    @property
    def exhausted(self) -> bool:
        return self._stale_epochs >= (self._recipe.patience or math.inf)

    def rate(self, progress: float) -> float:
        peak = self._recipe.learning_rate
        if self._recipe.schedule != "cosine":
            return peak / 2**self._halvings
        if progress < WARM_UP:
            return peak * (0.1 + 0.9 * progress / WARM_UP)
        return peak * (1 + math.cos(math.pi * min(1, (progress - WARM_UP) / (1 - WARM_UP)))) / 2

    def improved(self, score: float) -> bool:
        """Take an epoch's score, higher being better, and say whether it is the best so far."""
        if score > self._best + LEAST_GAIN:
            self._best, self._stale_epochs = score, 0
            return True
        self._stale_epochs += 1
        self._halvings += self._recipe.schedule == "plateau" and self._stale_epochs % PLATEAU_EPOCHS == 0
        return False
