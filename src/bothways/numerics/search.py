"""Look for the highest of several maxima."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from bothways.arrays import Array
from bothways.numerics.angles import within_half_turn
from bothways.numerics.ascent import Outcome, climb
from bothways.numerics.objective import Objective, is_noisy, moved, rounding_noise
from bothways.numerics.peak import Peak, ascend, settle

# Log-likelihoods closer than this belong to the same maximum, or to mirror images of it.
_SAME = 2e-4
_CONVINCING_HITS = 12
# Widening a normal component by a factor of e squared costs this much for each point in it.
_LOSS_FOR_EACH_POINT, _MOST_IN_A_SPIKE = 1.5, 4


@dataclass(frozen=True)
class Landscape:
    best: Peak | None
    others: list[tuple[Array, float]]
    """The distinct lower maxima, highest first."""
    mirror: Array | None
    """An equally high maximum elsewhere, as when labels switch."""
    spike: Array | None
    """A point where the objective is higher, but only by closing in on a few observations."""
    n_starts: int


def is_spike(objective: Objective, x: Array, scale_groups: list[Array]) -> bool:
    """Whether a mixture's scale has shrunk far below its fellows and rests on a few points."""
    for group in scale_groups:
        shrinkage = x[group].max() - x[group]
        for j, by in zip(group[shrinkage > 2.5], shrinkage[shrinkage > 2.5], strict=True):
            loss = objective.value(x) - objective.value(moved(x, j, x[j] + 2))
            if loss > 0.2 and (loss < _MOST_IN_A_SPIKE * _LOSS_FOR_EACH_POINT or by > 10):
                return True
    return False


def _fits_exactly(objective: Objective, peak: Peak, n_rows: float) -> bool:
    """Whether a collapse rests on the bulk of the rows, and so is the answer and not a spike."""
    nearer, farther = (objective.value(peak.x - back * peak.collapsed) for back in (6, 9))
    # Each row gains a half for each unit in the log of a variance.
    return bool(nearer - farther > 3 * 0.4 * max(n_rows, 2 * _MOST_IN_A_SPIKE))


def line_peaks(objective: Objective, x: Array, free: Array, j: int, places: Array) -> list[Array]:
    """Starts at the strongest features of a fine scan along one coordinate, such as a frequency."""
    values = np.array([objective.value(moved(x, j, place)) for place in places])
    finite = np.isfinite(values)
    # With the phase wrong, the true frequency shows as a trough.
    height = np.where(finite, np.abs(values - np.median(values[finite])), 0)
    tops = np.flatnonzero((height >= np.roll(height, 1)) & (height > np.roll(height, -1)))
    others = free & ~objective.space.stepwise & (np.arange(len(x)) != j)
    return [
        climb(objective, moved(x, j, places[k]), others, verify=False, tolerance=1e-3, rounds=3).x
        for k in tops[np.argsort(-height[tops])[:12]]
    ]


def search(
    objective: Objective,
    first: Array,
    starts: Callable[[Array], Iterable[Array]],
    *,
    least: int,
    most: int,
    surely: int = 0,
    scale_groups: list[Array] | None = None,
    n_rows: float = np.inf,
    advance: Callable[[], None] = lambda: None,
) -> Landscape:
    """Settle from ``first``, then restart ``least`` times, or ``most`` if maxima turn out to differ.

    ``starts(best)`` supplies the restarts. After the first ``surely``, they also stop once most of
    them have led to the best maximum. ``scale_groups`` lists the coordinates of each vector
    of a mixture's scales, among which spikes are looked for.
    """
    free = np.ones(len(first), bool)
    best = settle(objective, first, free)
    if best and best.concave:
        return Landscape(best, [], None, None, 1)
    collapsed = None
    met: list[tuple[Array, float]] = []
    spike, mirror, count, hits = None, None, 0, 0

    def spiky(x: Array) -> bool:
        return is_spike(objective, x, scale_groups or [])

    if best and (best.collapsed.any() or spiky(best.x)):
        collapsed, spike, best = best, best.x, None
    for start in starts(best.x if best else objective.space.home):
        if collapsed and not scale_groups and _fits_exactly(objective, collapsed, n_rows):
            return Landscape(collapsed, [], None, None, count + 1)
        if count >= (
            most
            if met or not (best or collapsed) or (scale_groups and spike is not None)
            else least
        ):
            break
        if count >= surely and hits >= _CONVINCING_HITS and 3 * hits >= 2 * count:
            break
        count += 1
        advance()
        if objective.value(start) == -np.inf or is_noisy(objective, start):
            continue
        summit = ascend(objective, start, free, quick=True, rounds=6)
        if (
            summit.outcome is Outcome.EXHAUSTED
            and best
            and best.value - 10 < summit.value < best.value
        ):
            summit = ascend(objective, summit.x, free, quick=True)
        if best and abs(summit.value - best.value) < _SAME + 5 * min(
            rounding_noise(objective, summit.x, summit.value), 0.1
        ):
            hits += 1
            if best.regular and best.basis.size:
                offset = within_half_turn(summit.x - best.x, where=objective.space.circular)
                if np.any(np.abs(offset) > np.linalg.norm(best.basis, axis=1)):
                    mirror = summit.x
            continue
        if summit.outcome is Outcome.COLLAPSED or spiky(summit.x):
            spike = summit.x
            if not best and not collapsed:
                collapsed = settle(objective, summit.x, free)
        elif best and summit.value < best.value:
            if summit.outcome is Outcome.CONVERGED:
                met.append((summit.x, summit.value))
        elif found := settle(objective, summit.x, free):
            if found.collapsed.any() or spiky(found.x):
                collapsed, spike = collapsed or found, found.x
            elif not best or found.value > best.value:
                met += [(best.x, best.value)] if best else []
                best, mirror, hits = found, None, 0
        elif best:
            # Something is higher than the best maximum, and it could not be pinned down.
            best, met = None, [*met, (summit.x, summit.value)]
    if best and any(value > best.value + _SAME for _, value in met):
        best = None
    if best and collapsed and not best.regular and not scale_groups:
        best = None
    others = _distinct(objective, met, best.value) if best else []
    return Landscape(best or collapsed, others, mirror, spike if best else None, count + 1)


def _distinct(
    objective: Objective, met: list[tuple[Array, float]], top: float, most: int = 8
) -> list[tuple[Array, float]]:
    """The highest of the points met that prove, on a closer look, to be separate maxima."""
    kept: list[tuple[Array, float]] = []
    smooth = ~objective.space.stepwise

    def is_new(value: float) -> bool:
        return all(abs(value - other) > _SAME for other in [top, *(v for _, v in kept)])

    for x, value in sorted(met, key=lambda pair: -pair[1]):
        if len(kept) < most and is_new(value):
            summit = climb(objective, x, smooth, rounds=3)
            curved = summit.curvature is not None and np.all(summit.curvature.bends > 0.9)
            if (curved or objective.kinked) and is_new(summit.value) and summit.value < top:
                kept.append((summit.x, summit.value))
    return kept
