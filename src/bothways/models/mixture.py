"""Mixtures of normal distributions, in one or more dimensions."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from numba import njit
from scipy.cluster.vq import vq

import bothways as bw
from bothways.arrays import Array, Point
from bothways.errors import BothwaysError, require_count
from bothways.models.inputs import matrix
from bothways.models.kernel import Kernel, observe
from bothways.models.priors import Priors, declaring

_ROWS_FOR_STARTS = 2000
_ROWS_IN_CACHE = 4096


@njit(cache=True, nogil=True, fastmath={"contract"})
def _distances(x: Array, means: Array, whitening: Array, levels: Array, out: Array) -> None:
    """Each component's log density of each column of ``x``, weight included."""
    for k in range(len(means)):
        out[k] = levels[k]
        for i in range(len(x)):
            z = np.zeros(x.shape[1])
            for j in range(i + 1):
                for row in range(len(z)):
                    z[row] += whitening[k, i, j] * (x[j, row] - means[k, j])
            for row in range(len(z)):
                out[k, row] -= 0.5 * z[row] * z[row]


@njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})
def _moments(x: Array, means: Array, shares: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Each component's weighted count, and its first and second moments about its own mean."""
    size = len(x)
    counts, first, second = (
        np.zeros(len(means)),
        np.zeros(means.shape),
        np.zeros((len(means), size, size)),
    )
    for k in range(len(means)):
        for i in range(size):
            for j in range(i + 1):
                count = total = product = 0.0
                for row in range(len(weights)):
                    share = weights[row] * shares[k, row]
                    count += share
                    total += share * (x[i, row] - means[k, i])
                    product += share * (x[i, row] - means[k, i]) * (x[j, row] - means[k, j])
                counts[k], first[k, i], second[k, i, j], second[k, j, i] = (
                    count,
                    total,
                    product,
                    product,
                )
    return counts, first, second


def _by_column(x: Array) -> Array:
    return np.ascontiguousarray(x.reshape(len(x), -1).T)


def _forward(x: Array, weights: Array, means: Array, factors: Array) -> tuple[Array, Array]:
    """Each row's log density, and each component's responsibility for it."""
    x, whitening = _by_column(x), np.linalg.inv(factors)
    levels = (
        np.log(weights)
        + np.log(whitening.diagonal(0, 1, 2)).sum(axis=1)
        - len(x) * np.log(2 * np.pi) / 2
    )
    logp, shares = np.empty(x.shape[1]), np.empty((len(weights), x.shape[1]))
    for start in range(0, len(logp), _ROWS_IN_CACHE):
        rows = slice(start, start + _ROWS_IN_CACHE)
        own = np.ascontiguousarray(x[:, rows])
        block = np.empty((len(weights), own.shape[1]))
        _distances(own, np.array(means, order="C"), whitening, levels, block)
        top = block.max(axis=0)
        block -= top
        total = np.exp(block, out=block).sum(axis=0)
        logp[rows] = top + np.log(total)
        np.multiply(block, 1 / total, out=shares[:, rows])
    return logp, shares


def _backward(
    row_weights: Array, shares: Array, x: Array, weights: Array, means: Array, factors: Array
) -> list[Array]:
    counts, first, second = _moments(
        _by_column(x),
        np.array(means, order="C"),
        shares.reshape(len(weights), -1),
        np.array(row_weights),
    )
    whitening = np.linalg.inv(factors)
    precision = whitening.mT @ whitening
    slopes = precision @ second @ whitening.mT - counts[:, None, None] * whitening.mT
    return [counts / weights, (precision @ first[..., None])[..., 0], np.tril(slopes)]


def _whole(values: Any, library: Any) -> tuple[Any, Any]:
    """Means by (component, variable) and Cholesky factors, from the parameters or their gradients."""
    if "first_mean" not in values:
        return values["mean"][:, None], values["sd"][:, None, None]
    size = values["scale"].shape[1] if library is np else values["scale"].type.shape[1]
    places = np.eye(size * size)[np.ravel_multi_index(np.tril_indices(size, -1), (size, size))]
    factors = (values["lean"] @ places).reshape((-1, size, size)) + values["scale"][
        ..., None
    ] * np.eye(size)
    return library.concatenate(
        [values["first_mean"][:, None], values["other_means"]], axis=1
    ), factors


def _apart(weights: Array, means: Array, covariances: Array) -> dict[str, Array]:
    """The parameters, with the components in the order of their first coordinate."""
    order = np.argsort(means[:, 0])
    means, factors = means[order], np.linalg.cholesky(covariances[order])
    if means.shape[1] == 1:
        return {"weight": weights[order], "mean": means[:, 0], "sd": factors[:, 0, 0]}
    rows, columns = np.tril_indices(means.shape[1], -1)
    parts = {"scale": factors.diagonal(0, 1, 2), "lean": factors[:, rows, columns]}
    return {
        "weight": weights[order],
        "first_mean": means[:, 0],
        "other_means": means[:, 1:],
        **parts,
    }


def _em_step(values: Point, gradient: Point, n_rows: int) -> dict[str, Array]:
    """EM's expected counts and moments, recovered from the gradient."""
    (means, factors), (mean_slopes, factor_slopes) = _whole(values, np), _whole(gradient, np)
    counts = values["weight"] * gradient["weight"] if "weight" in values else np.array([n_rows])
    shift = factors @ factors.mT @ mean_slopes[..., None] / counts[:, None, None]
    excess = np.tril(factors.mT @ factor_slopes) / counts[:, None, None]
    whitened = np.eye(means.shape[1]) + excess + np.tril(excess, -1).mT
    updated = _apart(
        counts / counts.sum(),
        means + shift[..., 0],
        factors @ whitened @ factors.mT - shift @ shift.mT,
    )
    return {name: updated[name] for name in values}


def _starts(x: Array, components: int) -> Iterator[dict[str, Array]]:
    """Equal slices along the first variable, then groups around rows picked at random."""
    rng, count = np.random.default_rng(0), int(np.clip(4e5 / x.size, 3, 25 * (components - 1) or 1))
    x = x[rng.permutation(len(x))[:_ROWS_FOR_STARTS]]
    floor, standard = 0.01 * np.diag(x.var(axis=0)), x / x.std(axis=0)
    for turn in range(count):
        labels = np.argsort(np.argsort(x[:, 0])) * components // len(x)
        if turn:
            picks = [standard[rng.integers(len(x))]]
            while len(picks) < components:
                # Far rows find small, distant groups; near ones split a large group.
                odds = vq(standard, np.array(picks))[1] ** (2 if turn % 2 else 0.1) + 1e-12
                picks.append(standard[rng.choice(len(x), p=odds / odds.sum())])
            labels = vq(standard, np.array(picks))[0]
        groups = [x[labels == k] for k in range(components)]
        if min(map(len, groups)):
            means = (
                np.array([group.mean(axis=0) for group in groups])
                + 1e-6 * x.std(axis=0) * np.arange(components)[:, None]
            )
            spreads = np.array(
                [np.atleast_2d(np.cov(group.T, bias=True)) + floor for group in groups]
            )
            yield _apart(np.bincount(labels) / len(x), means, spreads)


def model(data: Any, components: int, *, priors: Priors = None) -> pm.Model:
    """Each component's ``weight``, ``mean`` and ``sd``, and with several variables its ``correlation``.

    Components are numbered in the order of their means in the first variable, in the MLE and in
    every draw. With several variables the parameters are ``first_mean``, ``other_means``, and the
    diagonal (``scale``) and the rest (``lean``) of each covariance's Cholesky factor.
    """
    require_count("components", components)
    x, labels = matrix(data, "data")
    spread, centre, (rows, columns) = (
        x.std(axis=0),
        x.mean(axis=0),
        np.tril_indices(len(labels), -1),
    )
    if len(np.unique(x[: 100 * _ROWS_FOR_STARTS, 0])) <= components or len(x) < components * (
        len(labels) + 1
    ):
        raise BothwaysError(f"'{labels[0]}' has too few distinct rows for {components} components.")
    if not spread.all() or np.linalg.matrix_rank(np.atleast_2d(np.corrcoef(x.T)), 1e-10) < len(
        labels
    ):
        raise BothwaysError(
            f"One of the columns {', '.join(labels)} is constant, or is a sum of the others."
        )
    starts, ordered = (
        list(_starts(x, components)),
        {"transform": pm.distributions.transforms.ordered} if components > 1 else {},
    )
    coords: dict[str, Any] = {"component": range(components)}
    wanted: dict[str, tuple[Any, str | None, dict]] = (
        {"weight": (pm.Dirichlet.dist(np.full(components, 2.0)), None, {})}
        if components > 1
        else {}
    )
    location = pm.Normal.dist(centre[0], 3 * spread[0])
    # No mass at a scale of zero, where the likelihood has its spikes.
    scales = pm.Gamma.dist(2, 1 / (spread if len(labels) > 1 else spread[0]))
    if len(labels) == 1:
        wanted |= {"mean": (location, None, ordered), "sd": (scales, None, {})}
    else:
        coords |= {
            "variable": labels,
            "other": labels[1:],
            "pair": [f"{labels[j]} and {labels[i]}" for i, j in zip(rows, columns, strict=True)],
        }
        wanted |= {
            "first_mean": (location, None, ordered),
            "other_means": (pm.Normal.dist(centre[1:], 3 * spread[1:]), "other", {}),
            "scale": (scales, "variable", {}),
            "lean": (pm.Normal.dist(0, spread[rows]), "pair", {}),
        }
    with declaring(priors, **coords) as (built, parameter):
        free = {}
        for name, (prior, dim, options) in wanted.items():
            free[name] = parameter(
                name, prior, ("component", dim)[: 1 + bool(dim)], initval=starts[0][name], **options
            )
            shown = None if name in ("weight", "mean", "sd") else False
            bw.annotate(
                free[name],
                starts=[start[name] for start in starts[1:]],
                shown=shown,
                mixture=name in ("sd", "scale"),
                role="parameter",
            )
        bw.annotate(free[name], step=lambda values, gradient: _em_step(values, gradient, len(x)))
        means, factors = _whole(free, pt)
        if len(labels) > 1:
            sd = pt.sqrt((factors**2).sum(axis=2))
            correlation = (factors[:, rows] * factors[:, columns]).sum(axis=2) / (
                sd[:, rows] * sd[:, columns]
            )
            for name, value, dim in (
                ("mean", means, "variable"),
                ("sd", sd, "variable"),
                ("correlation", correlation, "pair"),
            ):
                bw.annotate(pm.Deterministic(name, value, dims=("component", dim)), shown=True)

        def draw(rng: np.random.Generator, weights: Array, means: Array, factors: Array) -> Array:
            which = rng.choice(components, len(x), p=weights / weights.sum())
            return (
                means[which] + (factors[which] @ rng.normal(size=(*x.shape, 1)))[..., 0]
            ).reshape(seen.shape)

        seen = x if len(labels) > 1 else x[:, 0]
        observe(
            "data",
            seen,
            [free.get("weight", np.ones(1)), means, factors],
            Kernel(len(x), _forward, _backward),
            draw,
        )
    return built


def responsibilities(values: Any, data: Any) -> pd.DataFrame:
    """Each row's probability of coming from each component.

    ``values`` is ``fit.estimate``, one posterior draw, or one step of ``bw.iterate``.
    """
    x, own = matrix(data, "data")[0], {name: variable.values for name, variable in values.items()}
    means, factors = _whole(own, np)
    if x.shape[1] != means.shape[1]:
        raise BothwaysError(
            f"'data' has {x.shape[1]} columns, but the mixture has {means.shape[1]}."
        )
    shares = _forward(x, own.get("weight", np.ones(1)), means, factors)[1]
    return pd.DataFrame(shares.T, pd.DataFrame(data).index).rename_axis(columns="component")


def choose(
    data: Any, components: Iterable[int] = range(1, 6), *, progressbar: bool = True
) -> pd.DataFrame:
    """The log-likelihood, AIC and BIC for each number of components; the lowest BIC is marked.

    The likelihood-ratio statistic between them is not chi-square, so it is not offered.
    """
    fits = {count: bw.mle(model(data, count), progressbar=progressbar) for count in components}
    rows = {
        count: [fit.loglik, fit.df, fit.aic, fit.bic, str(fit.status)]
        for count, fit in fits.items()
    }
    table = pd.DataFrame(
        rows.values(), pd.Index(rows, name="components"), ["loglik", "df", "aic", "bic", "status"]
    )
    return table.assign(best=table["bic"] == table["bic"][np.isfinite(table["bic"])].min())
