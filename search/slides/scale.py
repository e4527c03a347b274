"""A slide's µm/px at full resolution, from OpenSlide's properties."""

from collections.abc import Mapping

from search.space.tiles import MPP_AT_1X

PLAUSIBLE_MPP = (0.05, 20.0)
"""Outside this, a resolution tag is a screen's or a printer's: 72 dpi is 353 µm/px, 1,200 dpi is 21."""
MICRONS_IN = {"centimeter": 10_000, "inch": 25_400}


def stated_mpp(properties: Mapping[str, str]) -> float | None:
    """From the scanner's own field, else from the TIFF resolution tag."""
    unit = MICRONS_IN.get(properties.get("tiff.ResolutionUnit", ""), 0)
    pixels = number(properties, "tiff.XResolution")
    return _plausible(number(properties, "openslide.mpp-x")) or _plausible(pixels and unit / pixels)


def objective_mpp(properties: Mapping[str, str]) -> float | None:
    """What the objective's power usually means; scanners differ from it by about a tenth."""
    power = number(properties, "openslide.objective-power")
    return _plausible(power and MPP_AT_1X / power)


def number(properties: Mapping[str, str], name: str) -> float:
    """Zero where the property is absent or is not a number."""
    try:
        return float(properties.get(name, 0))
    except ValueError:
        return 0.0


def _plausible(mpp: float) -> float | None:
    return mpp if PLAUSIBLE_MPP[0] <= mpp <= PLAUSIBLE_MPP[1] else None
