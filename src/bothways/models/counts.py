"""Models of counts: categories, serial numbers and dilution series."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from bothways.errors import BothwaysError, listed
from bothways.models.inputs import aligned, as_series, refuse_rows, vector
from bothways.models.kernel import observe
from bothways.models.priors import Priors, declaring


def _by_category(counts: Any) -> pd.Series:
    cells = as_series(counts, "counts")
    values = pd.Series(vector(cells, "counts", "count"), cells.index)
    if len(values) < 2 or not values.sum():
        raise BothwaysError(
            "'counts' needs at least two categories, and at least one count above 0."
        )
    refuse_rows(cells.index.to_flat_index().isna(), cells, "Each count needs a category's name")
    if values.index.has_duplicates:
        raise BothwaysError(
            f"'counts' lists {listed(values.index[values.index.duplicated()])} twice."
        )
    return values


def multinomial(counts: Any, *, priors: Priors = None) -> pm.Model:
    """The probability ``p`` of each category, under a uniform prior.

    ``counts`` is a dict or Series from category to count, or a list. Include categories with none.
    """
    counts = _by_category(counts)
    with declaring(priors, category=list(counts.index)) as (model, parameter):
        p = parameter("p", pm.Dirichlet.dist(np.ones(len(counts))), "category")
        pm.Multinomial("counts", counts.sum(), p, observed=counts.to_numpy(), dims="category")
    return model


def merged_categories(
    counts: Mapping[Any, int], multiples: Mapping[str, float], *, priors: Priors = None
) -> pm.Model:
    """Categories whose probabilities are known multiples of ``theta``, some seen only together.

    Write a merged outcome as ``"A or B"``. The one category that has no multiple takes the rest.

    Examples
    --------
    >>> merged_categories({"A or B": 30, "C": 70}, {"A": 1, "B": 2})
    """
    seen = _by_category(counts)
    known = as_series(multiples, "multiples")
    sizes = pd.Series(vector(known, "multiples", "positive"), known.index.map(str))
    groups = [str(outcome).split(" or ") for outcome in seen.index]
    named = [name for group in groups for name in group]
    rest = [name for name in named if name not in sizes]
    if len(rest) != 1 or sorted(named) != sorted([*sizes.index, *rest]):
        raise BothwaysError(
            f"'counts' must name each of {listed(sizes.index)} once, and one more category for the "
            f"rest; it names {listed(named)}."
        )
    slopes = np.array([sum(sizes.get(name, -sizes.sum()) for name in group) for group in groups])
    coords = {"outcome": list(seen.index), "category": list(sizes.index)}
    with declaring(priors, **coords) as (model, parameter):
        theta = parameter("theta", pm.Uniform.dist(0, 1 / sizes.sum()))
        pm.Deterministic("p", theta * sizes.to_numpy(), dims="category")
        chances = np.array([rest[0] in group for group in groups], float) + slopes * theta
        pm.Multinomial("counts", seen.sum(), chances, observed=seen.to_numpy(), dims="outcome")
    return model


def german_tank(serials: Any, *, replacement: bool = False, priors: Priors = None) -> pm.Model:
    """The ``total`` of items numbered from 1, from some of their numbers.

    The prior is uniform up to 100 times the largest number. With fewer than three numbers the
    posterior depends on that limit, so give your own.
    """
    cells = as_series(serials, "serials")
    seen = vector(cells, "serials", "positive count")
    if not replacement:
        requirement = "Without replacement=True, no number can be seen twice"
        refuse_rows(pd.Series(seen).duplicated(), cells, requirement)
    taken = np.arange(len(seen)) * (not replacement)

    def logp(value: Any, total: Any) -> Any:
        return pt.switch(pt.le(value, total) & pt.gt(total, taken), -pt.log(total - taken), -np.inf)

    def draw(rng: np.random.Generator, total: Any) -> Any:
        return 1 + rng.choice(int(total), len(seen), replacement)

    with declaring(priors) as (model, parameter):
        total = parameter("total", pm.DiscreteUniform.dist(1, 100 * seen.max()), initval=seen.max())
        observe("serials", seen, [total], logp, draw)
    return model


def most_probable_number(
    positive: Any, tubes: Any, amount: Any, *, priors: Priors = None
) -> pm.Model:
    """The ``concentration`` of organisms, per unit of ``amount``, from a dilution series.

    At each dilution, ``positive`` of ``tubes`` tubes grew, and each held ``amount`` of the sample.
    A single number for ``tubes`` or ``amount`` holds at every dilution.
    """
    positive, tubes, amount = aligned(positive=positive, tubes=tubes, amount=amount)
    grown, tried = vector(positive, "positive", "count"), vector(tubes, "tubes", "positive count")
    amounts = vector(amount, "amount", "positive")
    refuse_rows(grown > tried, positive, "No more tubes can be positive than were used")

    def logp(value: Any, concentration: Any) -> Any:
        # In logs throughout: a negative tube at a high dose is unlikely, not impossible.
        expected = concentration * amounts
        ways = pt.gammaln(tried + 1.0) - pt.gammaln(value + 1.0) - pt.gammaln(tried - value + 1.0)
        return (
            ways
            + pt.switch(value > 0, value * pt.log1mexp(-expected), 0.0)
            - (tried - value) * expected
        )

    def draw(rng: np.random.Generator, concentration: Any) -> Any:
        return rng.binomial(tried, -np.expm1(-concentration * amounts))

    # Centred on the concentrations that this series can measure, and wider than they are.
    prior = pm.LogNormal.dist(-np.log(amounts).mean(), np.ptp(np.log(amounts)) / 2 + 1)
    with declaring(priors) as (model, parameter):
        usual = (grown.sum() + 0.5) / np.sqrt((tried @ amounts) * ((tried - grown + 0.5) @ amounts))
        concentration = parameter("concentration", prior, initval=usual)
        observe("positive", grown, [concentration], logp, draw)
    return model
