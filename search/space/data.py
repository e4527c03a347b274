"""The `data` section: how files and labels are read."""

from typing import ClassVar

from pydantic import Field, PositiveInt, field_validator

from search.space.base import Section


class DataSettings(Section):
    demands_classes: ClassVar[bool] = True
    """Whether a class that `merge` or `drop` names must be in the data."""

    slices_per_patient: PositiveInt = 20
    ct_window: str = "auto"
    """`auto` (three windows as three channels), a window's name, or CENTRE/WIDTH in Hounsfield units."""
    sub_stages: bool = False
    """Whether IIIA and IIIB stay apart."""
    merge: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """New classes, and the classes that each replaces."""
    drop: tuple[str, ...] = ()

    @field_validator("ct_window")
    @classmethod
    def _is_a_window(cls, setting: str) -> str:
        if setting != "auto":
            # Imported late: reading a space file should not load the image decoders.
            from search.inference.dicom import ct_windows

            ct_windows(setting)
        return setting


class TrainedDataSettings(DataSettings):
    """A registered model's, applied to another cohort, which may lack some of the classes."""

    demands_classes = False
