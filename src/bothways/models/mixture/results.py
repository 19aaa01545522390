"""What fitted mixtures say: which component each row came from, and how many there are."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import bothways as bw
from bothways.errors import BothwaysError, listed
from bothways.models.inputs import as_frame, matrix, one_point
from bothways.models.mixture.declare import model
from bothways.models.mixture.density import forward
from bothways.models.mixture.em import means_and_factors


def _columns_as_fitted(frame: pd.DataFrame, fitted: list[str]) -> pd.DataFrame:
    """By name where both sides have names, and otherwise by place."""
    unnamed = [f"data{k}" for k in range(len(fitted))]
    if set(fitted) <= set(frame):
        return frame[fitted]
    if frame.shape[1] == len(fitted) and (len(fitted) == 1 or unnamed in (fitted, list(frame))):
        return frame
    raise BothwaysError(
        f"'data' has the columns {listed(frame)}, but the mixture was fitted to "
        f"{listed(fitted) if len(fitted) > 1 else 'one'}."
    )


def responsibilities(values: xr.Dataset, data: Any) -> pd.DataFrame:
    """Each row's probability of coming from each component.

    ``values`` is ``fit.estimate``, one posterior draw, or one step of ``bw.iterate``.
    """
    own = one_point(values, "component")
    fitted = values["variable"].values.tolist() if "first_mean" in own else ["data0"]
    frame = _columns_as_fitted(as_frame(data, "data"), fitted)
    x = matrix(frame, "data")[0]
    shares = forward(x, own.get("weight", np.ones(1)), *means_and_factors(own, np))[1]
    return pd.DataFrame(shares.T, frame.index).rename_axis(columns="component")


def choose(
    data: Any, components: Iterable[int] = range(1, 6), *, progressbar: bool = True
) -> pd.DataFrame:
    """The log-likelihood, AIC and BIC for each number of components; the lowest BIC is marked.

    The likelihood-ratio statistic between them is not chi-square, so it is not offered.
    """
    counts = list(components) if np.iterable(components) else []
    if not counts:
        raise BothwaysError(f"components is {components!r}; give several, such as range(1, 6).")
    fits = {count: bw.mle(model(data, count), progressbar=progressbar) for count in counts}
    rows = {
        count: [fit.loglik, fit.df, fit.aic, fit.bic, str(fit.status)]
        for count, fit in fits.items()
    }
    table = pd.DataFrame(
        rows.values(), pd.Index(rows, name="components"), ["loglik", "df", "aic", "bic", "status"]
    )
    return table.assign(best=table["bic"] == table["bic"][np.isfinite(table["bic"])].min())
