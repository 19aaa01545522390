"""The faster sampling is the same sampling: by calibration, and against PyMC's own."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from pymc.distributions.distribution import _support_point
from pytensor.tensor.random.basic import NormalRV
from scipy import stats

import bothways as bw
from bothways.graph.pymc_private import default_transform
from bothways.graph.snapshot import to_fgraph

pytestmark = pytest.mark.filterwarnings("ignore::bothways.SamplingWarning")


def funnel(y=None):
    effects = pm.Normal("mu", 0, 2) + pm.HalfNormal("theta", 2) * pm.Normal("z", shape=5)
    pm.Normal("y", effects, 1, observed=y, shape=5)


def boundary_mode(y=None):
    pm.Binomial("y", 6, pm.Beta("theta", 0.7, 8), observed=y, shape=2)


def heavy_tails(y=None):
    pm.StudentT("y", nu=2, mu=pm.StudentT("theta", nu=3, sigma=3), sigma=1, observed=y, shape=3)


def two_modes(y=None):
    pm.Normal("y", pm.Normal("theta", 0.2, 0.7) ** 2, 0.7, observed=y, shape=2)


SEEN = {
    funnel: [0.1, 0.9, -0.4, 0.3, 0.2],
    boundary_mode: [0, 0],
    heavy_tails: [-4.0, 3, 5],
    two_modes: [0.8, 1.2],
}


def built(declare, y=None):
    with pm.Model() as model:
        declare(y)
    return model


@pytest.mark.slow
@pytest.mark.parametrize("declare", SEEN)
def test_draws_match_pm_sample(declare):
    model = built(declare, SEEN[declare])
    ours = bw.posterior(model, draws=3000, random_seed=1)
    theirs = pm.sample(
        3000,
        chains=4,
        cores=1,
        model=model,
        nuts_sampler="pymc",
        target_accept=0.95,
        random_seed=1,
        progressbar=False,
    )
    draws = [tree["posterior"]["theta"].values for tree in (ours, theirs)]
    sizes = [float(az.ess(tree, var_names="theta")["theta"]) for tree in (ours, theirs)]
    assert min(sizes) > 400
    assert stats.ks_2samp(*map(np.ravel, draws)).statistic < 1.95 * np.sqrt(
        1 / sizes[0] + 1 / sizes[1]
    )


@pytest.mark.slow
@pytest.mark.parametrize("declare", SEEN)
def test_truths_drawn_from_the_prior_have_uniform_ranks(declare):
    prior, ranks = built(declare), []
    for k, (theta, y) in enumerate(
        zip(*pm.draw([prior["theta"], prior["y"]], 60, random_seed=2), strict=True)
    ):
        tree = bw.posterior(built(declare, y), draws=150, tune=150, chains=2, random_seed=k)
        ranks.append(float((tree["posterior"]["theta"] < theta).mean()))
    assert stats.kstest(ranks, "uniform").pvalue > 0.005
    assert stats.kstest(np.abs(2 * np.array(ranks) - 1), "uniform").pvalue > 0.005


def test_private_names_of_pymc_still_mean_the_same():
    with pm.Model(coords={"group": ["a", "b"]}) as model:
        scale = pm.HalfNormal("scale", dims="group")
    assert (
        default_transform(scale) is pm.distributions.transforms.log
        and NormalRV in _support_point.registry
    )
    assert to_fgraph(model)._coords == {"group": ("a", "b")} and set(
        to_fgraph(model)._dim_lengths
    ) == {"group"}
