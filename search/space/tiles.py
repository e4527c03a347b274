"""The `tiles` section: how whole slides are cut."""

from typing import Self

from pydantic import Field, PositiveInt, model_validator

from search.space.base import Section

MPP_AT_1X = 10.0
"""By convention 20× is 0.5 µm/px and 40× is 0.25, whatever the scanner's own objective."""


class TileSettings(Section):
    tile_size: int = Field(default=224, ge=16, le=2048)
    """A tile's side in pixels."""
    magnification: float | None = Field(default=None, ge=0.25, le=100)
    """The scale of the tiles; 20 unless this or `tile_mpp` is given."""
    tile_mpp: float | None = Field(default=None, ge=0.1, le=40)
    """The same scale in µm/px."""
    fallback_mpp: float | None = Field(default=None, ge=0.05, le=20)
    """The µm/px at full resolution of those slides that state none."""
    min_tissue: float = Field(default=0.5, gt=0, le=1)
    """The share of a tile that must be tissue."""
    max_tiles: PositiveInt | None = 200
    """The most tiles a slide; None keeps all."""
    drop_ink: bool = True
    drop_blur: bool = True
    drop_folds: bool = True

    @model_validator(mode="after")
    def _one_scale(self) -> Self:
        if self.magnification is not None and self.tile_mpp is not None:
            raise ValueError("magnification and tile_mpp both give the scale; set one of them to null")
        return self

    @property
    def mpp(self) -> float:
        """The µm/px of the tiles."""
        return self.tile_mpp or MPP_AT_1X / (self.magnification or 20)
