"""The main benchmark's models, on simulated data. ``flat`` gives the copy to maximise."""

import numpy as np
import pymc as pm


def real(flat, name, spread, **options):
    return pm.Flat(name, **options) if flat else pm.Normal(name, 0, spread, **options)


def positive(flat, name, spread, **options):
    return pm.HalfFlat(name, **options) if flat else pm.HalfNormal(name, spread, **options)


def small(flat, rng):
    x = rng.normal(size=(500, 5))
    mean = np.exp(1 + x @ np.linspace(-0.4, 0.4, 5))
    counts = rng.negative_binomial(3, 3 / (3 + mean))
    mu = pm.math.exp(real(flat, "a", 5) + x @ real(flat, "b", 2, shape=5))
    pm.NegativeBinomial("y", mu=mu, alpha=positive(flat, "alpha", 10), observed=counts)


def badly_scaled(flat, rng):
    x = rng.normal([2000, 50, 0.3], [10, 8, 0.01], (300, 3))
    y = -900 + x @ [0.5, -0.2, 80] + rng.normal(0, 2, 300)
    mu = real(flat, "a", 1e4) + x @ real(flat, "b", 1e3, shape=3)
    pm.Normal("y", mu, positive(flat, "sigma", 10), observed=y)


def _logistic(flat, rng, rows, columns):
    x = rng.normal(size=(rows, columns))
    y = rng.logistic(size=rows) < -0.5 + x @ np.linspace(-1, 1, columns) / np.sqrt(columns)
    pm.Bernoulli(
        "y", logit_p=real(flat, "a", 5) + x @ real(flat, "b", 2, shape=columns), observed=y
    )


def rows_20_000(flat, rng):
    _logistic(flat, rng, 20_000, 8)


def rows_1_000_000(flat, rng):
    _logistic(flat, rng, 1_000_000, 3)


def parameters_200(flat, rng):
    x = rng.normal(size=(1500, 198))
    y = x @ rng.normal(0, 0.3, 198) + rng.normal(size=1500)
    mu = real(flat, "a", 5) + x @ real(flat, "b", 1, shape=198)
    pm.Normal("y", mu, positive(flat, "sigma", 5), observed=y)


def hierarchical(flat, rng):
    group, x = rng.integers(40, size=600), rng.normal(size=600)
    counts = rng.poisson(np.exp(0.5 + 0.3 * x + rng.normal(0, 0.6, 40)[group]))
    effects = positive(flat, "tau", 1) * pm.Normal("z", shape=40)
    pm.Poisson(
        "y",
        pm.math.exp(real(flat, "a", 5) + real(flat, "b", 2) * x + effects[group]),
        observed=counts,
    )


def censored(flat, rng):
    x = rng.normal(size=(1000, 2))
    times = np.minimum(np.exp(2 + x @ [0.5, -0.3]) * rng.weibull(1.5, 1000), 10)
    scale = pm.math.exp(real(flat, "a", 5) + x @ real(flat, "b", 2, shape=2))
    pm.Censored("y", pm.Weibull.dist(positive(flat, "shape", 3), scale), upper=10, observed=times)


def mixture(flat, rng):
    y = np.append(rng.normal(-2, 1, 400), rng.normal(2, 0.7, 600))
    weights = pm.Dirichlet("w", np.ones(2) if flat else np.full(2, 2.0))
    means = real(
        flat, "mu", 5, shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1]
    )
    pm.NormalMixture("y", weights, means, positive(flat, "sigma", 3, shape=2), observed=y)


MODELS = {
    build.__name__: build
    for build in (
        small,
        badly_scaled,
        rows_20_000,
        rows_1_000_000,
        parameters_200,
        hierarchical,
        censored,
        mixture,
    )
}


def build(name, flat=False):
    with pm.Model() as model:
        MODELS[name](flat, np.random.default_rng(1))
    return model
