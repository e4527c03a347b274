"""The `data` section: how files and labels are read."""

from pydantic import PositiveInt

from search.space.base import Section


class DataSettings(Section):
    slices_per_patient: PositiveInt = 20
    ct_window: str = "auto"
    sub_stages: bool = False
    merge: dict[str, tuple[str, ...]] = {}
    drop: tuple[str, ...] = ()
