"""Logistic regression, and the coding of covariates that other regressions share."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from scipy.special import expit

import bothways as bw
from bothways.arrays import Array
from bothways.errors import BothwaysError, listed, require_probability
from bothways.models.inputs import as_frame, frozen, refuse_rows, same_rows, vector
from bothways.models.priors import Priors, declaring

_ROWS_AT_ONCE = 2000


def _is_categorical(column: pd.Series) -> bool:
    # Numbers with a stray word among them are a mistake, not categories.
    words = (
        column.dtype.kind == "O"
        and column.notna().any()
        and pd.to_numeric(column, errors="coerce").notna().mean() < 0.5
    )
    return words or isinstance(column.dtype, pd.CategoricalDtype)


def coded_columns(covariates: Any) -> dict[str, Array]:
    """Numbers as they are, and a 0/1 column for each category but a column's first."""
    columns = {}
    for name, column in as_frame(covariates, "x").items():
        if not _is_categorical(column):
            columns[name] = vector(column, name)
            continue
        refuse_rows(column.isna(), column, f"'{name}' has missing values")
        levels = column.astype("category").cat.remove_unused_categories().cat.categories
        if not 1 < len(levels) <= max(2, min(len(column) / 2, 1000)):
            raise BothwaysError(
                f"'{name}' has {len(levels)} categories in {len(column)} rows, so it is no use as "
                f"a covariate."
            )
        columns |= {
            f"{name}: {level} vs {levels[0]}": (column == level).to_numpy(float)
            for level in levels[1:]
        }
    return columns


def columns_like(covariates: Any, terms: Sequence[str]) -> Array:
    """New rows, coded as in a fit."""
    frame, columns = as_frame(covariates, "x"), []
    for term in terms:
        name = (
            term if term in frame else next((n for n in frame if term.startswith(f"{n}: ")), None)
        )
        if name is None:
            raise BothwaysError(
                f"The new rows have no column for '{term}'; they have {listed(frame)}."
            )
        if name == term:
            columns.append(vector(frame[name], name))
            continue
        starts, own = (
            f"{name}: " + frame[name].astype(str) + " vs ",
            [t for t in terms if t.startswith(f"{name}: ")],
        )
        known = [
            term.endswith(f" vs {level}") or any(t.startswith(start) for t in own)
            for level, start in zip(frame[name], starts, strict=True)
        ]
        refuse_rows(
            ~np.array(known), frame[name], f"'{name}' has categories that the fit has not seen"
        )
        columns.append(starts.map(term.startswith).to_numpy())
    return np.array(columns, float).reshape(len(terms), len(frame)).T


def prior_widths(columns: dict[str, Array]) -> Array:
    """2.5 for each standard deviation of a covariate, or for the step from 0 to 1 of a binary one."""
    return np.array(
        [
            2.5 / (1.0 if np.all((column == 0) | (column == 1)) else column.std() or 1.0)
            for column in columns.values()
        ]
    )


def logistic(covariates: Any, outcome: Any, *, priors: Priors = None) -> pm.Model:
    """The ``coefficient`` of the intercept and of each covariate, in its own units, as log odds.

    ``outcome`` is 0 or 1 for each row, or the name of that column of ``covariates``.
    """
    if isinstance(outcome, str):
        frame = as_frame(covariates, "x")
        if outcome not in frame:
            raise BothwaysError(f"There is no column '{outcome}'; the table has {listed(frame)}.")
        covariates, outcome = frame.drop(columns=outcome), frame[outcome]
    same_rows(covariates=covariates, outcome=outcome)
    seen, columns = vector(outcome, "outcome", "binary"), coded_columns(covariates)
    if "intercept" in columns:
        raise BothwaysError("The model adds its own intercept; drop the column 'intercept'.")
    widths = prior_widths(columns)
    at_zero = np.linalg.norm([5.0, *(widths * [column.mean() for column in columns.values()])])
    design = frozen(np.array([np.ones(len(seen)), *columns.values()])).T
    with declaring(priors, term=["intercept", *columns]) as (model, parameter):
        coefficient = parameter(
            "coefficient", pm.Normal.dist(0, np.append(at_zero, widths)), "term"
        )
        pm.Bernoulli("outcome", logit_p=pt.dot(design, coefficient), observed=seen)
    return model


def predict_probability(
    result: bw.Comparison | bw.Fit, covariates: Any, ci_prob: float = 0.95
) -> pd.DataFrame:
    """For new rows of a :func:`logistic` model: the MLE's probability with its Wald interval, and the
    posterior's. Where coefficients have no finite MLE, neither does the first."""
    require_probability("ci_prob", ci_prob)
    fit = result if isinstance(result, bw.Fit) else result.mle
    rows = columns_like(covariates, fit.estimate["term"].values.tolist()[1:])
    design, ends = (
        np.column_stack([np.ones(len(rows)), rows]),
        [0.5 - ci_prob / 2, 0.5 + ci_prob / 2],
    )
    estimate = fit.estimate["coefficient"].values
    logit = design @ np.where(np.isfinite(estimate), estimate, np.nan)
    half = np.sqrt(np.sum(design @ fit.cov.to_numpy() * design, axis=1)) * NormalDist().inv_cdf(
        ends[1]
    )
    table = pd.DataFrame(
        expit(np.column_stack([logit, logit - half, logit + half])),
        as_frame(covariates, "x").index,
        ["mle", "mle_lower", "mle_upper"],
    )
    if isinstance(result, bw.Comparison):
        draws = (
            result.posterior["posterior"].dataset["coefficient"].values.reshape(-1, design.shape[1])
        )
        blocks = (
            expit(design[k : k + _ROWS_AT_ONCE] @ draws.T)
            for k in range(0, len(design), _ROWS_AT_ONCE)
        )
        table[["mean", "post_lower", "post_upper"]] = np.vstack(
            [np.column_stack([p.mean(axis=1), *np.quantile(p, ends, axis=1)]) for p in blocks]
        )
    return table
