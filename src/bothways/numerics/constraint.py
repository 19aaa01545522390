"""Maximise with some quantities held at given values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bothways.arrays import Array
from bothways.numerics.ascent import Summit
from bothways.numerics.curvature import without
from bothways.numerics.objective import Evaluate, Objective
from bothways.numerics.peak import ascend


@dataclass(frozen=True)
class Quantity:
    """A scalar function of the coordinates."""

    value: Callable[[Array], float]
    evaluate: Evaluate
    axis: int | None = None
    """The coordinate of which it is a monotonic function, if it depends on no other."""


def spring(quantities: Sequence[Quantity], targets: Array, stiffness: Array) -> Evaluate:
    """A quadratic penalty that ties each quantity to its target."""

    def penalty(x: Array) -> tuple[float, Array]:
        total, gradient = 0.0, np.zeros(len(x))
        for quantity, target, weight in zip(quantities, targets, stiffness, strict=True):
            value, slope = quantity.evaluate(x)
            if not np.isfinite(value):
                return -np.inf, gradient
            total -= 0.5 * weight * (value - target) ** 2
            gradient -= weight * (value - target) * slope
        return total, gradient

    return penalty


@dataclass(frozen=True)
class Held:
    """The maximum with some quantities held."""

    summit: Summit
    value: float
    """The objective there, without any penalty."""
    reached: Array
    """The values of the quantities; they fall short where the targets are out of range."""
    slopes: Array
    """The derivative of the maximum with respect to each quantity."""
    met: bool
    extrapolated: float
    """The maximum at the targets themselves, from the last small miss and the slopes."""


def hold(
    objective: Objective,
    x: Array,
    free: Array,
    quantities: Sequence[Quantity],
    targets: Array,
    scales: Array,
    *,
    basis: Array | None = None,
    slopes: Array | None = None,
    precision: float = 1e-4,
    floor: float = -np.inf,
) -> Held:
    """The method of multipliers. ``scales`` says what a moderate change in each quantity is.

    It gives up once the objective is below ``floor`` and the targets are still not met.
    """
    slopes = np.zeros(len(targets)) if slopes is None else slopes
    stiffness, miss = 30 / scales**2, np.inf
    for quantity, weight in zip(quantities, stiffness, strict=True):
        if basis is not None:
            normal = quantity.evaluate(x)[1]
            basis = without(basis, normal, 1 / np.sqrt(1 + weight * np.sum((normal @ basis) ** 2)))
    for _ in range(25):
        aims = targets - slopes / stiffness
        tied = objective.plus(spring(quantities, aims, stiffness))
        summit = ascend(tied, x, free, basis, quick=basis is not None)
        x, basis = summit.x, summit.basis if summit.basis.size else None
        reached = np.array([quantity.value(x) for quantity in quantities])
        slopes = stiffness * (reached - aims)
        miss, previous = float(np.max(np.abs(reached - targets) / scales)), miss
        if (
            not miss > precision
            or np.max(stiffness * scales**2) > 1e9
            or objective.value(x) < floor
        ):
            break
        if miss > 0.25 * previous:
            stiffness, basis = stiffness * 30, None
    value = objective.value(x)
    return Held(
        summit, value, reached, slopes, miss <= precision, value + slopes @ (targets - reached)
    )
