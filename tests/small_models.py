"""Small models whose answers have closed forms. All data are simulated."""

import numpy as np
import pymc as pm

RNG = np.random.default_rng(11)
Y = RNG.normal(3, 2, 25)
X = np.linspace(-1, 1, 25)
LINE = 1 + 2 * X + RNG.normal(0, 0.7, 25)


def coin(heads=7, flips=10, a=2, b=2):
    with pm.Model() as model:
        pm.Binomial("heads", flips, pm.Beta("p", a, b), observed=heads)
    return model


def known_variance(centre=0.0, spread=1.0, y=Y):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", centre, spread), 2, observed=y)
    return model


def normal(y=Y):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 10), pm.HalfNormal("sigma", 5), observed=y)
    return model


def line(name="b", spread=2.0):
    """A regression with known noise, so that the posterior is exactly normal."""
    with pm.Model(coords={"term": ["const", "x"]}) as model:
        b = pm.Normal(name, 0, spread, dims="term")
        pm.Deterministic("at_one", b.sum())
        pm.Normal("y", b[0] + b[1] * (X + 0.5), 0.7, observed=LINE)
    return model


def line_posterior(spread=2.0):
    design = np.column_stack([np.ones(25), X + 0.5])
    cov = np.linalg.inv(design.T @ design / 0.49 + np.eye(2) / spread**2)
    return cov @ design.T @ LINE / 0.49, cov, design


def recombinants(count=2, total=20):
    with pm.Model() as model:
        pm.Binomial("k", total, pm.Uniform("r", 0, 0.5), observed=count)
    return model


def separated():
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=pm.Normal("slope", 0, 2) * X[X != 0], observed=X[X != 0] > 0)
    return model


def ridge():
    with pm.Model() as model:
        total = pm.Deterministic("total", pm.Normal("a", 0, 3) + pm.Normal("b", 0, 3))
        pm.Normal("y", total, 2, observed=Y)
    return model


def eight_schools():
    effect = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
    error = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
    with pm.Model() as model:
        theta = pm.Normal("mu", 0, 10) + pm.HalfNormal("tau", 10) * pm.Normal("z", shape=8)
        pm.Normal("y", theta, error, observed=effect)
    return model
