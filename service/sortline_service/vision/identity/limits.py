"""Sets a type's limits from parts that are known to be of it."""

import numpy as np
from numpy.typing import NDArray

from sortline_service.vision.grid import Floats
from sortline_service.vision.identity.gallery import Kind

ALIKE = 0.2  # parts whose looks are this near, as 1 - cosine, may be of one type
# The least by which length, width, dent, gap and corners may be off: as shares of themselves, or else of the picture
_OWN_SHARES = np.array([0.025, 0.025, 0, 0.15, 0, 0, 0, 0])
_PICTURE_SHARES = np.array([0, 0, 0.007, 0.008, 0.006, 0.007, 0.007, 0.007])
_SPREADS = 3.5  # or else this many robust standard deviations
_LOOSEST_SHARE = 0.1  # of the length; a wider tolerance means that outlines are not found well
_STEADY_SHARE, _FEWEST_OUTLINES = 0.9, 8
_USUAL_SHARE = 0.98  # of a type's parts lie within the usual distance of its examples
_GAUGED_MARGIN = 4  # looks need only a loose limit where the measures have a tight one
_NEAREST_USUAL, FARTHEST_REACH = 0.02, 0.5


def kind_of(distances: Floats, measures: Floats, margin: float) -> Kind:
    """`distances` are of parts that are not among the examples themselves. `margin` widens their usual one."""
    limits = tolerance(measures)
    usual = max(float(np.quantile(distances, _USUAL_SHARE)) if len(distances) else 0, _NEAREST_USUAL)
    reach = min(usual * margin * (_GAUGED_MARGIN if limits else 1), FARTHEST_REACH)
    return Kind(usual=round(usual, 5), reach=round(reach, 5), tolerance=limits)


def tolerance(measures: Floats) -> tuple[list[float], list[float]] | None:
    found = measures[np.isfinite(measures).all(1)].astype(float)
    if len(found) < _FEWEST_OUTLINES:
        return None
    middle = np.median(found, 0)
    slack = np.maximum(_SPREADS * 1.48 * np.median(np.abs(found - middle), 0), least_slack(middle))
    within = (np.abs(found - middle) <= slack).all(1)
    if within.sum() < _STEADY_SHARE * len(measures) or slack[:2].max() > _LOOSEST_SHARE * middle[0]:
        return None
    return (middle - slack).round(6).tolist(), (middle + slack).round(6).tolist()


def measure_alike(measures: Floats) -> NDArray[np.bool_]:
    """For each pair of parts, whether both have an outline, and could be of one type by it."""
    return np.asarray((np.abs(measures - measures[:, None]) <= least_slack(measures)[:, None]).all(2))


def least_slack(measures: Floats) -> Floats:
    """By how much each measure may always be off."""
    slack: Floats = np.maximum(_OWN_SHARES * measures, _PICTURE_SHARES)
    return slack
