"""Models of shares of a whole."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from bothways.arrays import Array
from bothways.errors import BothwaysError
from bothways.models.inputs import Kind, as_frame, matrix, refuse_rows
from bothways.models.priors import Parameters, Priors, declaring

_ROUNDING = 0.02


def _parts(table: Any, name: str, kind: Kind) -> tuple[Array, list[str], pd.Series]:
    values, labels = matrix(table, name, kind)
    if min(values.shape) < 2:
        raise BothwaysError(
            f"'{name}' needs a row for each sample and a column for each part, at least two of each."
        )
    return values, labels, pd.Series(values.sum(axis=1), as_frame(table, name).index)


def _alpha(parameter: Parameters) -> Any:
    start = np.ones(len(parameter.model.coords["part"]))
    alpha = parameter("alpha", pm.HalfCauchy.dist(10), "part", initval=start)
    pm.Deterministic("share", alpha / pm.Deterministic("precision", alpha.sum()), dims="part")
    return alpha


def dirichlet(proportions: Any, *, priors: Priors = None) -> pm.Model:
    """Dirichlet ``alpha``, with the mean ``share`` of each part and the ``precision``.

    Each row holds one sample's proportions or percentages. Rounded rows are rescaled to add up.
    """
    values, labels, totals = _parts(proportions, "proportions", "non-negative")
    for label, column in zip(labels, values.T, strict=True):
        requirement = (
            f"A Dirichlet cannot give a share of exactly 0, as '{label}' has. Use dirichlet_multinomial "
            "on the counts, or merge rare parts"
        )
        refuse_rows(column == 0, pd.Series(column, totals.index), requirement)
    whole = 100 if totals.median() > 10 else 1
    requirement = (
        "Each row must add up to 1, or each to 100 (for counts, use dirichlet_multinomial)"
    )
    refuse_rows(abs(totals / whole - 1) > _ROUNDING, totals, requirement)
    shares = values / values.sum(axis=1, keepdims=True)
    if np.allclose(shares, shares[0], rtol=1e-12, atol=0):
        raise BothwaysError(
            "Every row of 'proportions' is the same, so the precision would be infinite."
        )
    with declaring(priors, part=labels) as (model, parameter):
        pm.Dirichlet("proportions", _alpha(parameter), observed=shares)
    return model


def dirichlet_multinomial(counts: Any, *, priors: Priors = None) -> pm.Model:
    """As :func:`dirichlet`, for a row of counts from each sample. Zeros are welcome."""
    values, labels, totals = _parts(counts, "counts", "count")
    refuse_rows(totals == 0, totals, "Each sample needs a count above 0")
    with declaring(priors, part=labels) as (model, parameter):
        pm.DirichletMultinomial("counts", values.sum(axis=1), _alpha(parameter), observed=values)
    return model
