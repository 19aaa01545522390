"""Let the optimiser prepare the sampler: find the posterior's modes and its shape there."""

import numpy as np

from bothways.arrays import Array
from bothways.bayes.nuts import Geometry
from bothways.likelihood.problem import Problem
from bothways.likelihood.solve import MOST_COORDINATES, Solution, highest
from bothways.likelihood.special_steps import has_step
from bothways.likelihood.starts import Starts
from bothways.numerics.curvature import measure
from bothways.numerics.integrate import log_volume
from bothways.numerics.objective import Objective, moved
from bothways.numerics.peak import Peak

_LEAST_LOG_SHARE = np.log(1e-3)


def _is_round(objective: Objective, x: Array, value: float, basis: Array) -> bool:
    """Whether the curvature at the mode still holds a standard deviation away, unlike a funnel's."""
    for column in basis.T[:: max(1, basis.shape[1] // 10)]:
        drops = [value - objective.value(x + side * column) for side in (1, -1)]
        if not 0.05 < min(drops) < 5:
            return False
    return True


def _fixed_walls(objective: Objective, peak: Peak, rng: np.random.Generator) -> Array:
    """The side of each wall that stays where it is when the other parameters move."""
    walls, x = peak.walls * ~objective.space.stepwise, peak.x
    size = np.where(objective.space.logarithmic, 1.0, np.maximum(np.abs(x), 1e-3))
    for spread in np.geomspace(1e-3, 1, 30) if walls.any() else ():
        step = spread * size * rng.normal(size=len(x)) * ~objective.space.stepwise
        other = x + np.where(peak.walls != 0, -peak.walls * np.abs(step), step)
        for j in np.flatnonzero(walls).tolist():
            inside, outside = (
                objective.value(moved(other, j, x[j] + side * walls[j] * 1e-9 * size[j]))
                for side in (-1, 1)
            )
            if outside > -np.inf or (inside == -np.inf and objective.value(other) > -np.inf):
                walls[j] = 0
    return walls


def shape_of(
    problem: Problem,
    objective: Objective,
    x: Array,
    rng: np.random.Generator,
    fit: Solution | None = None,
) -> Geometry:
    if len(x) > MOST_COORDINATES:
        return Geometry([x], None)
    effort = 0.5 if problem.features.multimodal else 0.3
    others: list[Array] = []
    if fit and np.isfinite(fit.peak.value) and not fit.peak.ridge and not fit.peak.walls.any():
        # The likelihood has been searched, so only the prior can add a mode. Labels stay the MLE's.
        home, at_edge = objective.space.home, fit.peak.edges != 0
        inside = np.where(at_edge, home + 3 * fit.peak.edges, fit.peak.x)
        if objective.value(inside) > -np.inf:
            others = [
                *(at for at, _ in fit.rivals),
                *fit.mirrors,
                *([] if problem.features.mixture else [x]),
            ]
            x, effort = inside, 0.0
    starts, own_step = (
        Starts(problem, rng),
        effort > 0 and problem.features.mixture and has_step(problem),
    )
    landscape = highest(problem, objective, x, starts, others, effort=effort, own_step=own_step)
    peak = landscape.best
    if peak is None or peak.collapsed.any() or peak.ridge or peak.edges.any():
        return Geometry([x], None)
    if not peak.regular or objective.space.stepwise.any():
        walls = _fixed_walls(objective, peak, rng)
        return Geometry([peak.x], None, walls if walls.any() else None)
    free = np.ones(len(x), bool)
    top = peak.value + log_volume(peak.basis, free)
    masses = [
        value + log_volume(measure(objective, at, free).basis, free)
        for at, value in landscape.others
    ]
    rivals = [
        at
        for (at, _), mass in zip(landscape.others, masses, strict=True)
        if mass - top > _LEAST_LOG_SHARE
    ]
    # A mixture's mirror images only swap its labels, and chains are best kept to one of them.
    if landscape.mirror is not None and not problem.features.mixture:
        rivals.append(landscape.mirror)
    rounded = _is_round(objective, peak.x, peak.value, peak.basis)
    return Geometry([peak.x, *rivals], peak.basis if rounded else None)
