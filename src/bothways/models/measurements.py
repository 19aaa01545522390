"""Models of repeated measurements: on a line with known errors, and on a circle."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bothways.models.inputs import as_series, refuse_rows, same_rows, vector
from bothways.models.priors import Priors, declaring


def _measured(name: str, values: Any, errors: Any, scatter: bool, priors: Priors) -> pm.Model:
    same_rows(values=values, errors=errors)
    values, errors = vector(values, "values"), vector(errors, "errors", "positive")
    spread = np.hypot(values.std(), np.median(errors))
    with declaring(priors) as (model, parameter):
        mean = parameter(name, pm.Normal.dist(np.median(values), 20 * spread))
        extra = (
            parameter("scatter", pm.HalfNormal.dist(5 * spread), initval=spread) if scatter else 0.0
        )
        pm.Normal("measured", mean, pt.sqrt(errors**2 + extra**2), observed=values)
    return model


def weighted_mean(
    values: Any, errors: Any, *, scatter: bool = True, priors: Priors = None
) -> pm.Model:
    """The ``mean`` of values with known standard errors, and their intrinsic ``scatter`` about it.

    With ``scatter=False`` the MLE is the inverse-variance weighted mean.
    """
    return _measured("mean", values, errors, scatter, priors)


def cluster_parallax(
    parallaxes: Any, errors: Any, *, scatter: bool = True, priors: Priors = None
) -> pm.Model:
    """As :func:`weighted_mean`, for a ``parallax`` in milliarcseconds and its ``distance`` in parsecs."""
    with _measured("parallax", parallaxes, errors, scatter, priors) as model:
        pm.Deterministic("distance", 1000 / model["parallax"])
    return model


def von_mises(angles: Any, *, degrees: bool = False, priors: Priors = None) -> pm.Model:
    """The mean direction ``mu``, in radians from -π to π, and the concentration ``kappa``."""
    values = vector(angles, "angles")
    if not degrees:
        requirement = "Angles beyond a full turn in radians are probably degrees: pass degrees=True"
        refuse_rows(np.abs(values) > 2 * np.pi + 0.01, as_series(angles, "angles"), requirement)
    arrows = np.exp(1j * (np.radians(values) if degrees else values))
    with declaring(priors) as (model, parameter):
        # As good as uniform, and PyMC then knows that it is an angle.
        mu = parameter("mu", pm.VonMises.dist(0, 1e-9), initval=np.angle(arrows.mean()))
        pm.VonMises(
            "angles", mu, parameter("kappa", pm.HalfCauchy.dist(10)), observed=np.angle(arrows)
        )
    return model
