"""The `tiles` section: how whole slides are cut."""

from search.space.base import Section


class TileSettings(Section):
    tile_size: int = 224
