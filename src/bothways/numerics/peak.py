"""Climb to a local maximum and find out what kind it is."""

from dataclasses import dataclass, replace

import numpy as np

from bothways.arrays import Array
from bothways.numerics.ascent import Outcome, Summit, climb, off_plateau
from bothways.numerics.concave import concave_peak
from bothways.numerics.curvature import STEP, Curvature, axis_scales, hessian_in, measure
from bothways.numerics.edges import find_edges
from bothways.numerics.nonnegative import nonnegative_peak
from bothways.numerics.objective import FAR_OUT, Objective, is_noisy, moved
from bothways.numerics.ridges import Ridge, explore
from bothways.numerics.rough import against_walls, is_corner, is_singular, plateau_centre, scramble
from bothways.numerics.steps import best_steps, centre_steps


@dataclass(frozen=True)
class Peak:
    """A local maximum. Sides are +1, -1, or 0 for a coordinate that is not concerned."""

    x: Array
    value: float
    basis: Array
    """The directions with regular curvature, each one standard error long."""
    edges: Array
    """The side on which a coordinate's best value is at infinity."""
    walls: Array
    """The side on which the objective drops to minus infinity."""
    collapsed: Array
    """The side towards which the objective grows without limit."""
    ridge: Ridge | None = None
    cornered: bool = False
    """The maximum is at a corner, so ``basis`` is empty and curvature means nothing."""
    concave: bool = False
    """The whole Hessian was negative at every step of the climb, so there is no other maximum to seek."""

    @property
    def regular(self) -> bool:
        held = self.edges.any() or self.walls.any() or self.collapsed.any()
        return not (held or self.ridge or self.cornered)


def bare_peak(x: Array, value: float) -> Peak:
    none = np.zeros(len(x), int)
    return Peak(x, value, np.zeros((len(x), 0)), none, none, none)


def _collapse(objective: Objective, summit: Summit, free: Array) -> Array:
    """The coordinates that have run far off, with the objective still rising steeply."""
    x = summit.x
    sides = np.zeros(len(x), int)
    if summit.outcome is Outcome.CONVERGED:
        return sides
    scales = axis_scales(objective, x, free)[2]
    if summit.outcome is not Outcome.COLLAPSED and not np.any(free & (scales < 1e-7 * np.abs(x))):
        return sides
    return _still_rising(objective, x, free)


def _still_rising(objective: Objective, x: Array, among: Array) -> Array:
    space, sides = objective.space, np.zeros(len(x), int)
    for j in np.flatnonzero(among & (np.abs(x - space.home) > 12)).tolist():
        side = int(np.sign(x[j] - space.home[j]))
        # Rising like the log of a variance: by equal amounts in equal steps.
        falls = -np.diff([objective.value(moved(x, j, x[j] - side * back)) for back in (3, 6, 9)])
        sides[j] = side * (min(falls) > 0.3 and max(falls) < 2 * min(falls))
    return sides


def _finish_the_rest(objective: Objective, x: Array, free: Array, collapsed: Array) -> Peak:
    """Maximise whatever a collapse has not pinned down, such as the other groups' means."""
    scales = axis_scales(objective, x, free)[2]
    rest = free & (collapsed == 0) & (scales > 1e-7 * np.maximum(np.abs(x), 1e-9))
    summit = climb(objective, x, rest, rounds=20)
    curvature = summit.curvature
    basis = curvature.basis[:, curvature.bends > 0.9] if curvature else summit.basis[:, :0]
    return replace(
        bare_peak(_polished(objective, summit.x, basis), np.inf), basis=basis, collapsed=collapsed
    )


def _newton(objective: Objective, x: Array, basis: Array) -> Array:
    value, gradient = objective.evaluate(x)
    closer = x + basis @ (gradient @ basis)
    return closer if objective.value(closer) > value - 1e-4 else x


def _polished(objective: Objective, x: Array, basis: Array) -> Array:
    """Solve the likelihood equation to rounding, judging by the score alone."""
    best, least = x, np.inf
    for _ in range(8):
        value, gradient = objective.evaluate(x)
        score = gradient @ basis
        if value == -np.inf or not score @ score < least:
            break
        best, least, x = x, score @ score, x + basis @ score
        if least < 1e-18:
            break
    return best


def _curved_and_flat(objective: Objective, x: Array, curvature: Curvature) -> tuple[Array, Array]:
    curved, flat = (
        curvature.basis[:, curvature.bends > 0.9],
        curvature.basis[:, curvature.bends <= 0.9],
    )
    if flat.shape[1] < 2:
        return curved, flat
    # Far along an asymptote two long columns can be all but parallel, and differ by a curved one.
    scaled = flat / curvature.scales[:, None]
    frame, spreads, mixes = np.linalg.svd(scaled / np.linalg.norm(scaled, axis=0), False)
    if not (hidden := spreads < 1e-2).any():
        return curved, flat
    basis = np.hstack([curved, frame[:, hidden] * curvature.scales[:, None]])
    bends, rotation = np.linalg.eigh(hessian_in(objective, x, basis))
    basis, real = basis @ rotation, bends > 1e-3
    if real.sum() <= curved.shape[1]:
        return curved, flat
    lengths = np.linalg.norm(scaled, axis=0)
    long = (flat / lengths) @ mixes[~hidden].T / spreads[~hidden] * lengths.min()
    return basis[:, real] / np.sqrt(bends[real]), np.hstack([long, basis[:, ~real]])


def _split(objective: Objective, x: Array, curvature: Curvature) -> tuple[Array, Array, Array]:
    """The point after a Newton step, the directions with true curvature, and the rest.

    True curvature survives both that step and a change in the size of the finite difference. The
    apparent curvature of an asymptote, a curved ridge, a corner or rounding noise does not.
    """
    basis, flat = _curved_and_flat(objective, x, curvature)
    x = _newton(objective, x, basis)
    bends, rotation = np.linalg.eigh(hessian_in(objective, x, basis, STEP / 4))
    basis = basis @ rotation
    steady = np.abs(np.log(np.maximum(bends, 1e-9))) < 0.25
    return x, basis[:, steady] / np.sqrt(bends[steady]), np.hstack([flat, basis[:, ~steady]])


def _lost_in_noise(objective: Objective, x: Array, free: Array) -> Array:
    """Coordinates stopped by rounding on their way to infinity, whose curvature is only noise."""
    value, lost = objective.value(x), np.zeros(len(x), bool)
    for j in np.flatnonzero(free & (np.abs(x) > FAR_OUT)).tolist():
        farther = moved(x, j, 1.1 * x[j])
        lost[j] = abs(objective.value(farther) - value) < 0.05 and is_noisy(objective, farther)
    return lost


def _past_corners(
    objective: Objective, x: Array, value: float, ridge: Ridge
) -> tuple[Array, Array]:
    """The point centred on any plateaus, and the flat directions that are not corners or plateaus."""
    level = np.ones(ridge.flat.shape[1], bool)
    for k, column in enumerate(ridge.flat.T):
        centre = plateau_centre(objective, x, value, column / np.max(np.abs(column) / ridge.units))
        x = x if centre is None else centre
        level[k] = centre is None and not is_corner(objective, x, value, column)
    return x, ridge.flat[:, level]


def ascend(
    objective: Objective,
    x: Array,
    free: Array,
    basis: Array | None = None,
    *,
    quick: bool = False,
    rounds: int = 25,
) -> Summit:
    """Reach a local maximum by whichever means the objective needs, without classifying it."""
    smooth = free & ~objective.space.stepwise
    if np.any(free & ~smooth):
        x, basis = best_steps(objective, x, free), None
    summit = climb(objective, x, smooth, basis, verify=not quick, rounds=rounds if quick else 150)
    if summit.outcome in (Outcome.STALLED, Outcome.EXHAUSTED) and summit.value > -np.inf:
        blocked = against_walls(objective, summit.x, smooth)[1].any()
        if blocked or objective.kinked:
            return scramble(objective, summit.x, smooth, 4 if quick else 25, x if blocked else None)
    return summit


def settle(objective: Objective, x: Array, free: Array, basis: Array | None = None) -> Peak | None:
    """The classified local maximum above ``x``, or None if the search did not converge."""
    if objective.may_vanish and free.all() and (bounded := nonnegative_peak(objective, x)):
        x, curved, zero = bounded
        return replace(
            bare_peak(x, objective.value(x)), basis=curved, edges=-1 * zero, concave=True
        )
    if objective.information and free.all() and (concave := concave_peak(objective, x)):
        x, curved, ridge = concave
        x = _polished(objective, x, curved)
        return replace(bare_peak(x, objective.value(x)), basis=curved, ridge=ridge, concave=True)
    peak = bare_peak(x, objective.value(x))
    if np.any(free & objective.space.stepwise):
        x, walls, endless = centre_steps(objective, best_steps(objective, x, free), free)
        peak, basis = replace(peak, walls=walls, edges=endless), None
    smooth = free & ~objective.space.stepwise
    start, edges, scrambled = x, peak.edges, False
    for _ in range(12):
        for rounds in (15, 15, 30, 120):
            summit = climb(objective, x, smooth & (edges == 0), basis, rounds=rounds)
            x, basis, walls = summit.x, None, peak.walls
            if summit.value == -np.inf:
                return None
            if (collapsed := _collapse(objective, summit, smooth)).any():
                return _finish_the_rest(objective, x, smooth, collapsed)
            if summit.outcome is not Outcome.EXHAUSTED:
                break
        if against_walls(objective, x, smooth & (edges == 0))[1].any():
            summit = scramble(objective, x, smooth & (edges == 0), inside=start)
            x, found = against_walls(objective, summit.x, smooth & (edges == 0))
            if (singular := is_singular(objective, x, found)).any():
                return replace(bare_peak(x, np.inf), walls=found, collapsed=found * singular)
            if summit.outcome is not Outcome.CONVERGED:
                return None
            walls, scrambled = walls + found, True
            summit = climb(objective, x, smooth & (edges == 0) & (walls == 0))
        moving = smooth & (edges == 0) & (walls == 0)
        curvature = summit.curvature or measure(objective, summit.x, moving)
        x, found = find_edges(objective, summit, moving, curvature.scales)
        # Where only rounding has stopped a collapse, it looks like an edge.
        if (collapsed := _still_rising(objective, x, found != 0)).any():
            return _finish_the_rest(objective, x, smooth, collapsed)
        if found.any() or x is not summit.x:
            edges = edges + found
            continue
        if (inland := off_plateau(objective, x, summit.value, smooth & (edges != 0))) is not None:
            x, edges = inland, np.where(inland == x, edges, 0)
            continue
        if (lost := _lost_in_noise(objective, x, moving)).any():
            x, curved, flat = _split(objective, x, measure(objective, x, moving & ~lost))
            flat = np.hstack([flat, np.eye(len(x))[:, lost]])
        else:
            x, curved, flat = _split(objective, x, curvature)
        x = _polished(objective, x, curved)
        value, gradient = objective.evaluate(x)
        peak = Peak(x, value, curved, edges, walls, peak.collapsed)
        if not flat.size:
            return peak if np.sum((gradient @ curved) ** 2) < 1e-6 else None
        ridge = explore(objective, x, moving, curved, flat, curvature.scales)
        better = max(ridge.points, key=objective.value)
        if objective.value(better) > value + 1e-4:
            x, peak = better, replace(peak, walls=peak.walls * ~smooth)
            continue
        centre, level = x, flat
        if objective.kinked and not ridge.drifting:
            centre, level = _past_corners(objective, x, value, ridge)
        stalled = (
            objective.kinked and not ridge.drifting and summit.outcome is not Outcome.CONVERGED
        )
        if level.size < flat.size or (stalled and not scrambled):
            if scrambled:
                rest = replace(ridge, flat=level, dimension=level.shape[1]) if level.size else None
                return replace(peak, x=centre, basis=curved[:, :0], ridge=rest, cornered=True)
            summit, scrambled = scramble(objective, x, moving), True
            if summit.outcome is not Outcome.CONVERGED:
                return None
            x = summit.x
            continue
        if (
            summit.outcome is not Outcome.CONVERGED
            and np.sum((gradient @ curvature.basis) ** 2) > 1e-3
        ):
            return None
        return replace(peak, basis=ridge.basis, ridge=ridge)
    return None
