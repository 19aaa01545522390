"""Find a regular maximum quickly, given the basis of one on similar data."""

from dataclasses import replace

import numpy as np

from bothways.arrays import Array
from bothways.numerics.ascent import Outcome, Summit, quasi_newton
from bothways.numerics.objective import Objective
from bothways.numerics.peak import Peak, bare_peak

# In standard errors: short, as the differences are one-sided.
_STEP = 1e-5
_MOST_CHANGE_IN_CURVATURE = 4.0
_NEAR, _SOLVED = 1e-6, 1e-10


def nearby_peak(objective: Objective, x: Array, basis: Array) -> Peak | None:
    """The maximum, if the score vanishes there and every curvature is much as ``basis`` says.

    That rules out edges, ridges, corners and asymptotes, which are left to the general search.
    """
    start = Summit(x, *objective.evaluate(x), basis, Outcome.EXHAUSTED)
    summit = quasi_newton(objective, start, 15, _NEAR)
    if summit.outcome is not Outcome.CONVERGED or summit.value == -np.inf:
        return None
    ahead = [objective.evaluate(summit.x + _STEP * column)[1] for column in basis.T]
    hessian = (summit.gradient - np.array(ahead)) @ basis / _STEP
    # Rounding noise would show as asymmetry.
    if not np.abs(hessian - hessian.T).max() < 1e-4:
        return None
    bends, rotation = np.linalg.eigh(hessian + hessian.T)
    bends /= 2
    if not 1 / _MOST_CHANGE_IN_CURVATURE < bends[0] <= bends[-1] < _MOST_CHANGE_IN_CURVATURE:
        return None
    basis = basis @ rotation / np.sqrt(bends)
    x = summit.x + basis @ (summit.gradient @ basis)
    value, gradient = objective.evaluate(x)
    score = gradient @ basis
    if value == -np.inf or not score @ score < _SOLVED:
        return None
    return replace(bare_peak(x + basis @ score, value), basis=basis)
