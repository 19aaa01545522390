"""Linkage from counts of offspring, where the parents' phase is known."""

from typing import Any

import pymc as pm
import pytensor.tensor as pt

from bothways.errors import BothwaysError
from bothways.models.inputs import vector
from bothways.models.priors import Priors, declaring

CLASSES = (
    "linked allele, affected",
    "linked allele, unaffected",
    "other allele, affected",
    "other allele, unaffected",
)


def _four(counts: Any) -> Any:
    values = vector(counts, "counts", "count")
    if len(values) != 4 or not values.sum():
        raise BothwaysError(f"'counts' needs four numbers, not all zero; got {values.tolist()}.")
    return values


def cross(counts: Any, *, penetrance: float | None = None, priors: Priors = None) -> pm.Model:
    """A backcross of a carrier of a dominant allele, with parameters ``r`` and ``penetrance``.

    ``counts`` are the offspring with the marker allele that the carrier has beside the disease
    allele, affected then unaffected, and those with the other allele, affected then unaffected.
    Give ``penetrance`` if it is known.
    """
    counts = _four(counts)
    if penetrance is not None and not 0 < penetrance <= 1:
        raise BothwaysError(f"penetrance is {penetrance}; it must be above 0 and at most 1.")
    with declaring(priors, offspring=CLASSES) as (built, parameter):
        r = parameter("r", pm.Uniform.dist(0, 0.5))
        f = parameter("penetrance", pm.Uniform.dist(0, 1)) if penetrance is None else penetrance
        chances = pt.stack([(1 - r) * f, 1 - f + r * f, r * f, 1 - r * f]) / 2
        pm.Multinomial("counts", counts.sum(), chances, observed=counts, dims="offspring")
    return built


def intercross(counts: Any, *, priors: Priors = None) -> pm.Model:
    """An intercross in coupling with two dominant traits: counts of AB, Ab, aB and ab.

    Their chances are (2 + theta, 1 - theta, 1 - theta, theta) / 4, where theta = (1 - r)².
    """
    counts = _four(counts)
    with declaring(priors, offspring=["AB", "Ab", "aB", "ab"]) as (built, parameter):
        theta = parameter("theta", pm.Uniform.dist(0.25, 1))
        pm.Deterministic("r", 1 - pt.sqrt(theta))
        chances = pt.stack([2 + theta, 1 - theta, 1 - theta, theta]) / 4
        pm.Multinomial("counts", counts.sum(), chances, observed=counts, dims="offspring")
    return built
