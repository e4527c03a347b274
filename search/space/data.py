"""The `data` section: how files and labels are read."""

from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, PositiveInt, field_validator

from search.space.base import Section


def _names(given: Any) -> Any:
    """One class needs no brackets, and a class called `true` no quotation marks."""
    names = [given] if isinstance(given, str | int | float) else given
    return [str(name) if isinstance(name, bool) else name for name in names] if type(names) is list else names


ClassNames = Annotated[tuple[str, ...], BeforeValidator(_names)]


class DataSettings(Section):
    demands_classes: ClassVar[bool] = True
    """Whether a class that `merge` or `drop` names must be in the data."""

    slices_per_patient: PositiveInt = 20
    ct_window: str = "auto"
    """`auto` (three windows as three channels), a window's name, or CENTRE/WIDTH in Hounsfield units."""
    sub_stages: bool = False
    """Whether IIIA and IIIB stay apart."""
    merge: dict[str, ClassNames] = Field(default_factory=dict)
    """New classes, and the classes that each replaces."""
    drop: ClassNames = ()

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
