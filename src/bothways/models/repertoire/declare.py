"""The selection model, declared once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.sparse
import pytensor.tensor as pt
from scipy import sparse

import bothways as bw
from bothways.arrays import Array
from bothways.errors import BothwaysError, listed, require_choice
from bothways.models.inputs import same_rows, vector
from bothways.models.kernel import sparse_constant
from bothways.models.priors import Priors, declaring
from bothways.models.repertoire.features import Features, Own, sequences
from bothways.models.repertoire.gauge import gauge

type Form = Literal["logistic", "tilt"]

MOST_FOR_NUTS = 60
"""With more features, rows are not collapsed and the default posterior is Laplace's."""
MOST_FEATURES = 4900


@dataclass(frozen=True)
class Encoded:
    """Both tables and their features; the data's rows come first."""

    data: pd.DataFrame
    background: pd.DataFrame
    features: Features
    labels: list[str]
    design: sparse.csr_array
    weights: Array
    """Each background row's probability."""

    @property
    def is_data(self) -> Array:
        return np.arange(self.design.shape[0]) < len(self.data)

    def totals(self) -> tuple[Array, Array]:
        """Each feature's sum over the data, and over the background."""
        return self.is_data @ self.design, ~self.is_data @ self.design


def encode(data: Any, background: Any, features: Features, probabilities: Any) -> Encoded:
    data, background = (
        sequences(t, n, features.uses_genes)
        for n, t in (("data", data), ("background", background))
    )
    if features.uses_genes:
        loci = [
            sorted({gene[:3] for gene in table["j_call"].unique()}) for table in (data, background)
        ]
        if not set(loci[0]) & set(loci[1]):
            raise BothwaysError(
                f"The data are {listed(loci[0])}, but the background is {listed(loci[1])}."
            )
    weights = np.ones(len(background))
    if probabilities is not None:
        column = (
            background.get(probabilities, ()) if isinstance(probabilities, str) else probabilities
        )
        weights = vector(column, "probabilities", "positive")
        same_rows(background=background, probabilities=column)
    features = features.merging(data, background)
    both = pd.concat([data, background], join="inner", ignore_index=True)
    labels, design = features.encode(both)
    if len(labels) > MOST_FEATURES:
        raise BothwaysError(
            f"That is {len(labels)} features; the limit is {MOST_FEATURES}. Use 'v' and 'j' in "
            f"place of 'vj'."
        )
    return Encoded(data, background, features, labels, design, weights / weights.sum())


def _collapsed(encoded: Encoded) -> tuple[Array, Array]:
    """The distinct rows of features, and which of them each sequence has."""
    rows = pd.DataFrame(encoded.design.toarray())
    which = rows.groupby(list(rows), sort=False).ngroup().to_numpy()
    return rows.to_numpy()[np.unique(which, return_index=True)[1]], which


def _logistic(score: Any, which: Array | None, is_data: Array) -> None:
    logit = score + np.log(is_data.sum() / np.sum(~is_data))
    if which is None:
        pm.Bernoulli("selected", logit_p=logit, observed=is_data)
        return
    kinds, counts = np.unique(2 * which + is_data, return_counts=True)
    rows = counts * -pt.softplus((1.0 - 2 * (kinds % 2)) * logit[kinds // 2])
    bw.annotate(pm.Potential("selected", rows), role="likelihood", counts=counts)


def _tilt(score: Any, which: Array | None, is_data: Array, weights: Array) -> None:
    """With the intercept at its best value, minus log Z, this is the data's summed log Q.

    Leaving Z to a parameter keeps the rows apart, and a flat prior on it changes no posterior.
    """
    which = np.arange(len(is_data)) if which is None else which
    seen, expected = (
        np.bincount(which, w)
        for w in (is_data, np.append(np.zeros(is_data.sum()), weights * is_data.sum()))
    )
    total = pt.sum(seen * score - expected * pt.exp(score)) + is_data.sum()
    bw.annotate(pm.Potential("selected", total), role="likelihood")


def declare(encoded: Encoded, form: Form, priors: Priors) -> pm.Model:
    labels, small = encoded.labels, len(encoded.labels) <= MOST_FOR_NUTS
    redundant, priors = bool(encoded.features.kinds), dict(priors or {})
    name = "s_raw" if redundant else "s"
    if "s" in priors:
        priors[name] = priors.pop("s")
    with declaring(priors, feature=labels) as (built, parameter):
        intercept = parameter("intercept", pm.Normal.dist(0, 10))
        s = parameter(name, pm.Normal.dist(0, 1), "feature")
        if redundant:
            directions, shift = gauge(encoded.design, labels, encoded.is_data)
            bw.annotate(
                pm.Deterministic("s", s - pt.dot(directions, pt.dot(shift, s)), dims="feature"),
                shown=True,
            )
            bw.annotate(intercept, shown=False)
            bw.annotate(s, shown=False)
        bw.annotate(s, role="parameter", sampler=None if small else "laplace")
        which = None
        if small:
            distinct, which = _collapsed(encoded)
            score = pt.dot(distinct, s)
        else:
            design = sparse_constant(encoded.design)
            score = pytensor.sparse.structured_dot(design, s[:, None])[:, 0]
        if form == "logistic":
            _logistic(intercept + score, which, encoded.is_data)
        else:
            _tilt(intercept + score, which, encoded.is_data, encoded.weights)
    return built


def chosen_form(form: Form | None, probabilities: Any) -> Form:
    require_choice("form", form, [None, "logistic", "tilt"])
    if form == "logistic" and probabilities is not None:
        raise BothwaysError("A background with probabilities is not a sample; use form='tilt'.")
    return form or ("logistic" if probabilities is None else "tilt")


def model(
    data: Any,
    background: Any,
    *,
    features: Sequence[str] | None = None,
    motifs: Sequence[str] = (),
    own_features: Own | None = None,
    form: Form | None = None,
    probabilities: Any = None,
    priors: Priors = None,
) -> pm.Model:
    """The PyMC model of selection, with one coefficient in ``s`` for each feature.

    Parameters
    ----------
    data, background
        Files, or tables with one row for each rearrangement. Clone counts are not used.
    features
        Any of ``"length"``, ``"position"``, ``"vj"``, ``"v"`` and ``"j"``. The default is the first
        three, or none if motifs or features of your own are given. These are redundant, so the
        parameter is then ``s_raw``, and ``s`` is the same model in a fixed gauge.
    motifs
        Regular expressions; a feature is 1 where one is found in the junction.
    own_features
        For each name, a function from a table to one number for each row.
    form
        ``"logistic"`` treats the background as the finite sample that it is. ``"tilt"`` takes it
        as exact, so its intervals are too narrow unless the background is vast or fully known.
    probabilities
        Each background row's probability, or the name of that column. It implies ``"tilt"``.
    priors
        Replacements for ``s`` ~ Normal(0, 1) and ``intercept`` ~ Normal(0, 10).
    """
    form = chosen_form(form, probabilities)
    encoded = encode(
        data, background, Features.chosen(features, motifs, own_features), probabilities
    )
    return declare(encoded, form, priors)
