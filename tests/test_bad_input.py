import numpy as np
import pymc as pm
import pytest
from small_models import X, Y, normal

import bothways as bw


def no_data():
    pm.Normal("mu")


def no_parameters():
    pm.Normal("y", 0, 1, observed=Y)


def infinite_observation():
    pm.Normal("height", pm.Normal("mu"), observed=[1.0, np.inf])


def impossible_observation():
    pm.Exponential("wait", pm.HalfNormal("rate"), observed=[1.0, -2.0])


def fractional_count():
    pm.Poisson("visits", pm.HalfNormal("rate"), observed=pm.Data("seen", [1.5, 2.0]))


def empty():
    pm.Normal("height", pm.Normal("mu"), observed=np.zeros(0))


def nan_covariate():
    pm.Normal("height", pm.Normal("b") * np.where(X > 0.9, np.nan, X), observed=Y)


def simulator():
    pm.Simulator(
        "sim", lambda rng, mu, size: rng.normal(mu, size=size), pm.Normal("mu"), observed=Y
    )


def minibatch():
    pm.Normal("height", pm.Normal("mu"), observed=pm.Minibatch(Y, batch_size=5), total_size=25)


def undeclared_potential():
    mu = pm.Normal("mu")
    pm.Normal("y", mu, observed=Y)
    pm.Potential("extra", -abs(mu))


def rasch():
    answers = np.random.default_rng(0).integers(2, size=(60, 5))
    ability, difficulty = pm.Normal("ability", shape=(60, 1)), pm.Normal("difficulty", shape=5)
    pm.Bernoulli("y", logit_p=ability - difficulty, observed=answers)


MESSAGES = {
    no_data: "no data.*mu",
    no_parameters: "no parameters.*y",
    infinite_observation: "'height'.*infinite.*1",
    impossible_observation: r"'wait'.*position 1 \(-2",
    fractional_count: "'visits'.*whole",
    empty: "'height'.*empty",
    nan_covariate: "'height'.*NaN in row 23, 24",
    simulator: "'sim' is a Simulator",
    minibatch: "'height'.*Minibatch",
    undeclared_potential: "'extra'.*likelihood=",
    rasch: "'ability'.*latent=",
}


@pytest.mark.parametrize("declare", MESSAGES)
@pytest.mark.parametrize("fit", [bw.mle, bw.compare])
def test_bad_model_is_refused_by_name(declare, fit):
    with pm.Model():
        declare()
        with pytest.raises(bw.BothwaysError, match=MESSAGES[declare]):
            fit()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.interval("nu"), "'nu'.*mu, sigma"),
        (lambda fit: fit.profile("nu"), "'nu'"),
        (lambda fit: fit.test(nu=0), "'nu'"),
        (lambda fit: fit.test(), "name=value"),
        (lambda fit: fit.test(sigma=-1), "outside its support"),
        (lambda fit: fit.interval("mu", 95), "ci_prob"),
        (lambda fit: fit.interval("mu", method="hdi"), "'profile', 'wald'"),
        (lambda fit: bw.mle(normal(), initvals={"nu": 1}), "'nu'"),
        (lambda fit: bw.mle(normal(), initvals={"sigma": -1}), "'sigma'.*support"),
        (lambda fit: bw.mle(normal(), latent=["nu"]), "'nu'"),
        (lambda fit: bw.mle("model"), "PyMC model"),
        (lambda fit: bw.compare(normal(), draws=0), "draws"),
        (lambda fit: bw.plot_belief(fit), "bw.compare"),
        (lambda fit: bw.lrt(fit, bw.mle(normal(Y + 1))), "different data"),
    ],
)
def test_bad_argument_is_named(call, message):
    fit = bw.mle(normal())
    with pytest.raises(bw.BothwaysError, match=message):
        call(fit)
