"""Where to start profiling a function of the coordinates whose estimate is on an edge.

At the peak such a quantity has no slope and no standard error, and nothing there tells its scale.
A point just inland, where the objective has begun to fall, gives both.
"""

from dataclasses import dataclass

import numpy as np

from bothways.arrays import Array
from bothways.numerics.constraint import Quantity
from bothways.numerics.objective import Objective
from bothways.numerics.peak import Peak

_SMALL_FALL, _LARGE_FALL = 0.2, 30.0


@dataclass(frozen=True)
class Foothold:
    """That point, and a log-like scale of positions on which any move is of moderate size."""

    x: Array
    centre: float
    unit: float
    endless: int
    """The side on which the estimate is infinite, if there is one."""

    def position_of(self, value: float) -> float:
        return float(np.arcsinh((value - self.centre) / self.unit))

    def value_at(self, position: float) -> float:
        return float(self.centre + self.unit * np.sinh(position))

    def positions(self, quantity: Quantity) -> Quantity:
        def evaluate(x: Array) -> tuple[float, Array]:
            value, slope = quantity.evaluate(x)
            return self.position_of(value), slope / np.hypot(self.unit, value - self.centre)

        return Quantity(lambda x: self.position_of(quantity.value(x)), evaluate)


def _inland(objective: Objective, peak: Peak, direction: Array, fall: float) -> Array:
    """The move along a direction that costs about ``fall``; none if the objective stays level."""
    near, far = 0.0, np.inf
    for _ in range(25):
        length = (near + far) / 2 if far < np.inf else 2 * near + 1
        if objective.value(peak.x + length * direction) > peak.value - fall:
            near = length
        else:
            far = length
        if far - near < 0.01:
            return near * direction
    return 0 * direction


def foothold(
    objective: Objective, peak: Peak, quantity: Quantity, estimate: float
) -> Foothold | None:
    """None if no edge or asymptote of the peak moves the quantity."""
    directions = [-peak.edges[j] * np.eye(1, len(peak.x), j)[0] for j in np.flatnonzero(peak.edges)]
    if peak.ridge and (drift := peak.ridge.drifts[0]).any():
        directions.append(-drift / np.linalg.norm(drift))
    here = quantity.value(peak.x)
    directions = [way for way in directions if quantity.value(peak.x + 30 * way) != here]
    x, deeper = (
        peak.x + sum(_inland(objective, peak, way, fall) for way in directions)
        for fall in (_SMALL_FALL, _LARGE_FALL)
    )
    near, far = quantity.value(x), quantity.value(deeper)
    if np.isfinite(estimate):
        centre, unit = estimate, abs(near - estimate)
    else:
        # Coming back from infinity, the scale must stay logarithmic as far as any interval reaches.
        centre, unit = 0.0, min(abs(near), abs(far)) if near * far > 0 else abs(near - far)
    if near == here or not 0 < unit < np.inf:
        return None
    return Foothold(x, centre, unit, int(np.sign(estimate)) if np.isinf(estimate) else 0)
