"""The parameters that every model family shares: how a network is trained."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt

from search.space.base import Section

Strength = Annotated[float, Field(ge=0, le=1)]


class Augmentation(Section):
    flips: Literal["none", "horizontal", "both"] = "both"
    rotations: bool = True
    stain_jitter: Strength = 0.0
    contrast_jitter: Strength = 0.0
    warp: Strength = 0.0

    @property
    def allowed_poses(self) -> tuple[int, ...]:
        """As `inference.poses` numbers them."""
        if self.rotations:
            return tuple(range(4 if self.flips == "none" else 8))
        return {"none": (0,), "horizontal": (0, 4), "both": (0, 4, 2, 6)}[self.flips]


class Recipe(Augmentation):
    """`None` leaves a setting to the plan."""

    optimizer: Literal["adam", "adabound", "sgd"] = "adam"
    learning_rate: PositiveFloat = 2e-3
    weight_decay: Strength = 0.0
    schedule: Literal["cosine", "constant", "plateau"] = "cosine"
    patience: PositiveInt | None = None
    monitor: Literal["log_loss", "accuracy"] = "log_loss"
    balance: Literal["none", "class_weights", "smote"] = "class_weights"
    image_size: Annotated[int, Field(ge=16, le=1024)] | None = None
    batch_size: Annotated[int, Field(ge=2, le=4096)] | None = None
    epochs: PositiveInt | None = None
    max_epochs: PositiveInt = 30
    poses: Annotated[int, Field(ge=1, le=8)] = 1
    views: Annotated[int, Field(ge=0, le=16)] = 1

    @property
    def random_views(self) -> int:
        """Those that are cached besides the poses. Only they can carry jitter and warping."""
        return max(self.views, any((self.stain_jitter, self.contrast_jitter, self.warp)))

    @property
    def averaged_poses(self) -> tuple[int, ...]:
        """Those that a prediction is averaged over."""
        return self.allowed_poses[: self.poses]

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        return cls(**{name: value for name, value in values.items() if name in cls.model_fields})
