"""Latent variables, which must be integrated out. Typed-in answers are from lme4 1.1-31."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt
import statsmodels.api as sm
import xarray as xr
from scipy import special, stats

from cases import Case, crossings, maximise, mixed_data

NODES, WEIGHTS = special.roots_hermitenorm(120)
WEIGHTS = WEIGHTS / WEIGHTS.sum()


def _crossed_predictor(data):
    subject = pm.Normal("subject", 0, pm.HalfNormal("sd_subject"), shape=24)
    item = pm.Normal("item", 0, 1, shape=10) * pm.Exponential("sd_item", 1)
    return (
        pm.Normal("a") + pm.Normal("b") * data["x"] + subject[data["subject"]] + item[data["item"]]
    )


def crossed_linear():
    """lmer(y ~ x + (1 | subject) + (1 | item), REML = FALSE), and confint."""
    data = mixed_data.crossed()
    with pm.Model() as model:
        pm.Normal("y", _crossed_predictor(data), pm.HalfNormal("sigma"), observed=data["y"])
    estimate = {
        "a": 0.4546215706,
        "b": 0.8156160885,
        "sd_subject": 0.7477289153,
        "sd_item": 0.5826791852,
        "sigma": 0.8216428922,
    }
    profile = {"sd_item": [0.3763014, 1.0016638], "b": [0.6905935, 0.9407805]}
    return Case(model, estimate, loglik=-332.1169368, profile=profile)


def crossed_logistic():
    """glmer(correct ~ x + (1 | subject) + (1 | item), family = binomial)."""
    data = mixed_data.crossed()
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=_crossed_predictor(data), observed=data["correct"])
    estimate = {
        "a": 0.288734345,
        "b": 1.122463991,
        "sd_subject": 0.9721683973,
        "sd_item": 0.3825504512,
    }
    return Case(model, estimate, loglik=-142.1156452, se={"a": 0.2804330, "b": 0.2191096})


def _sloped_predictor(data, centred):
    chol, corr, _ = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.Exponential.dist(1.0))
    pm.Deterministic("rho", corr[0, 1])
    b = pm.Normal("b", shape=2)
    if centred:
        lines = pm.MvNormal("lines", b, chol=chol, shape=(25, 2))
    else:
        lines = b + pt.dot(chol, pm.Normal("z", shape=(2, 25))).T
    return lines[data["group"], 0] + lines[data["group"], 1] * data["x"]


def _linear_slopes(centred):
    """lmer(y ~ x + (x | group), REML = FALSE), and confint."""
    data = mixed_data.slopes()
    with pm.Model() as model:
        pm.Normal("y", _sloped_predictor(data, centred), pm.HalfNormal("sigma"), observed=data["y"])
    estimate = {
        "b": [1.2312308949, 0.4482022174],
        "chol_stds": [0.4612843481, 0.4151716332],
        "rho": 0.3891511408,
    }
    return Case(model, estimate, loglik=-175.8916753, profile={"rho": [-0.0926594, 0.7369661]})


def correlated_slopes_centred():
    return _linear_slopes(centred=True)


def correlated_slopes_non_centred():
    return _linear_slopes(centred=False)


def correlated_slopes_poisson():
    """glmer(count ~ x + (x | group), family = poisson), which is the Laplace approximation."""
    data = mixed_data.slopes()
    with pm.Model() as model:
        pm.Poisson("y", pt.exp(_sloped_predictor(data, centred=False)), observed=data["count"])
    estimate = {
        "b": [1.1965727538, 0.5099979113],
        "chol_stds": [0.3938395767, 0.3922361358],
        "rho": 0.4236510158,
    }
    return Case(model, estimate, loglik=-432.5540246, options={"integration": "laplace"})


def nested_levels():
    """lmer(y ~ 1 + (1 | school / room), REML = FALSE)."""
    data = mixed_data.nested()
    with pm.Model() as model:
        school = pm.Normal(
            "school", pm.Normal("mu", 0, 100), pm.HalfNormal("sd_school", 5), shape=30
        )
        room = pm.Normal("room", pt.repeat(school, 6), pm.HalfNormal("sd_room", 5))
        pm.Normal("y", room[data["room"]], pm.HalfNormal("sigma", 5), observed=data["y"])
    estimate = {
        "mu": 51.3446013,
        "sd_school": 4.486153141,
        "sd_room": 2.409800275,
        "sigma": 4.951821246,
    }
    return Case(model, estimate, loglik=-2269.565397)


def _one_way(model, y, tau="tau"):
    """The closed form for a balanced design, with one row of y for each group."""
    within = y.var(axis=1, ddof=1).mean()
    between = y.mean(axis=1).var() - within / y.shape[1]
    return Case(model, {"mu": y.mean(), "sigma": np.sqrt(within), tau: np.sqrt(between)})


GROUPED = np.random.default_rng(0).normal(size=(12, 5)) + np.random.default_rng(1).normal(
    4, 1.5, (12, 1)
)


def effects_through_a_design_matrix():
    with pm.Model() as model:
        tau = pm.Deterministic("tau", pt.exp(pm.Normal("log_tau")))
        effects = np.kron(np.eye(12), np.ones((5, 1))) @ pm.Normal("z", shape=12)
        pm.Normal(
            "y", pm.Normal("mu") + effects * tau, pm.HalfNormal("sigma"), observed=GROUPED.ravel()
        )
    return _one_way(model, GROUPED)


def effects_with_a_precision():
    with pm.Model() as model:
        precision = pm.Gamma("precision", 1, 1)
        pm.Deterministic("tau", precision**-0.5)
        effects = pm.Normal("z", shape=(12, 1)) / pt.sqrt(precision)
        pm.Normal("y", pm.Normal("mu") + effects, pm.HalfNormal("sigma"), observed=GROUPED)
    return _one_way(model, GROUPED)


def effects_declared_in_a_loop():
    with pm.Model() as model:
        mu, tau, sigma = pm.Normal("mu"), pm.HalfNormal("tau"), pm.HalfNormal("sigma")
        for k, row in enumerate(GROUPED[:5]):
            pm.Normal(f"y{k}", mu + tau * pm.Normal(f"z{k}"), sigma, observed=row)
    return _one_way(model, GROUPED[:5])


def effects_with_pymc_dims():
    with pm.Model(coords={"group": range(12), "trial": range(5)}) as model:
        mean = pmd.Normal("mu") + pmd.HalfNormal("tau") * pmd.Normal("z", dims="group")
        observed = xr.DataArray(GROUPED, dims=("group", "trial"))
        pmd.Normal("y", mean, pmd.HalfNormal("sigma"), observed=observed, dims=("group", "trial"))
    return _one_way(model, GROUPED)


def effects_under_a_summed_potential():
    with pm.Model() as model:
        means = pm.Normal("means", pm.Normal("mu"), pm.HalfNormal("tau"), shape=(12, 1))
        pm.Potential("y", pm.logp(pm.Normal.dist(means, pm.HalfNormal("sigma")), GROUPED).sum())
    return _one_way(model, GROUPED)


def no_variation_between_groups():
    y = np.tile([0, 1, 1, 0, 1], (8, 1))
    with pm.Model() as model:
        logits = pm.Normal("logits", pm.Normal("mu"), pm.HalfNormal("tau"), shape=(8, 1))
        pm.Bernoulli("y", logit_p=logits, observed=y)
    return Case(
        model,
        {"mu": special.logit(0.6), "tau": 0},
        "boundary",
        stats.bernoulli.logpmf(y, 0.6).sum(),
        says="its possible values",
    )


def one_row_for_each_effect():
    y = np.random.default_rng(2).normal(1, 2, 30)
    with pm.Model() as model:
        tau, sigma = pm.HalfNormal("tau"), pm.HalfNormal("sigma")
        pm.Deterministic("total", pt.sqrt(tau**2 + sigma**2))
        pm.Normal("y", pm.Normal("means", pm.Normal("mu"), tau, shape=30), sigma, observed=y)
    return Case(model, {"mu": y.mean(), "total": y.std(), "tau": np.nan}, "unidentified", df=2)


def gamma_frailty():
    y = stats.nbinom(0.6, 0.15).rvs(60, random_state=np.random.default_rng(3))
    with pm.Model() as model:
        rates = pm.Gamma("rates", pm.Exponential("shape", 1), pm.Exponential("rate", 1), shape=60)
        pm.Poisson("y", rates, observed=y)
    x, loglik = maximise(lambda a, b: stats.nbinom.logpmf(y, a, b / (1 + b)).sum(), [0.6, 0.2])
    return Case(model, {"shape": x[0], "rate": x[1]}, loglik=loglik)


def beta_binomial():
    y = stats.betabinom(20, 2, 6).rvs(40, random_state=np.random.default_rng(4))
    with pm.Model() as model:
        mean, size = pm.Uniform("mean"), pm.Pareto("size", 1.5, 1)
        pm.Binomial("y", 20, pm.Beta("p", mean * size, (1 - mean) * size, shape=40), observed=y)
    x, loglik = maximise(
        lambda m, k: stats.betabinom.logpmf(y, 20, m * k, (1 - m) * k).sum(), [0.25, 8]
    )
    return Case(model, {"mean": x[0], "size": x[1]}, loglik=loglik)


def binary_pairs_with_wide_effects():
    """Where the Laplace approximation is at its worst."""
    rng = np.random.default_rng(5)
    y = rng.binomial(1, special.expit(rng.normal(0, 3, (150, 1)) + np.array([0, 1.0])))
    with pm.Model() as model:
        effects = pm.HalfNormal("tau") * pm.Normal("z", shape=(150, 1))
        pm.Bernoulli("y", logit_p=effects + pm.Normal("b", shape=2), observed=y)

    def loglik(a, b, tau):
        p = special.expit(tau * NODES[:, None, None] + np.array([a, b]))
        return np.log(WEIGHTS @ np.where(y, p, 1 - p).prod(axis=2)).sum()

    x, value = maximise(loglik, [0, 1, 3])
    return Case(model, {"b": x[:2], "tau": x[2]}, loglik=value, rtol=5e-4)


def heavy_tailed_effects():
    rng = np.random.default_rng(6)
    y = 2 * rng.standard_t(3, 40) + rng.normal(size=40)
    with pm.Model() as model:
        pm.Normal(
            "y",
            pm.StudentT("effects", 3, mu=pm.Normal("mu"), sigma=pm.HalfNormal("tau"), shape=40),
            1,
            observed=y,
        )

    def loglik(mu, tau):
        return np.log(stats.t.pdf(y[:, None] + NODES, 3, mu, tau) @ WEIGHTS).sum()

    x, value = maximise(loglik, [0, 2])
    return Case(model, {"mu": x[0], "tau": x[1]}, loglik=value, rtol=5e-4)


def rasch_abilities():
    rng = np.random.default_rng(7)
    y = rng.binomial(1, special.expit(rng.normal(size=(80, 1)) - np.array([-1, 0.2, 1])))
    with pm.Model() as model:
        pm.Bernoulli(
            "y",
            logit_p=pm.Normal("ability", shape=(80, 1)) - pm.Normal("hard", shape=3),
            observed=y,
        )

    def loglik(*hard):
        p = special.expit(NODES[:, None, None] - np.array(hard))
        return np.log(WEIGHTS @ np.where(y, p, 1 - p).prod(axis=2)).sum()

    x, value = maximise(loglik, [-1, 0.2, 1])
    return Case(model, {"hard": x}, loglik=value, options={"latent": ["ability"]})


def _local_level(walk, length):
    rng = np.random.default_rng(8)
    y = np.cumsum(rng.normal(0, 0.5, length)) + rng.normal(size=length)
    with pm.Model() as model:
        pm.Normal("y", walk(pm.HalfNormal("step"), length), pm.HalfNormal("sigma"), observed=y)
    kalman = sm.tsa.UnobservedComponents(y, "llevel")
    kalman.ssm.initialize_known(np.zeros(1), np.eye(1) * 25)
    kalman.loglikelihood_burn = 0
    x, loglik = maximise(lambda s, t: kalman.loglike([s**2, t**2]), [1, 0.5])
    return Case(model, {"sigma": x[0], "step": x[1]}, loglik=loglik)


def random_walk():
    return _local_level(
        lambda step, n: pm.GaussianRandomWalk(
            "level", 0, step, init_dist=pm.Normal.dist(0, 5), shape=n
        ),
        400,
    )


def random_walk_by_cumulative_sum():
    def walk(step, n):
        return 5 * pm.Normal("first") + pt.concatenate(
            [[0], pt.cumsum(step * pm.Normal("z", shape=n - 1))]
        )

    case = _local_level(walk, 30)
    case.options = {"latent": ["first", "z"]}
    return case


def latent_autoregression():
    rng = np.random.default_rng(9)
    y = sm.tsa.arma_generate_sample([1, -0.8], [1], 120, distrvs=rng.standard_normal) + rng.normal(
        0, 0.8, 120
    )
    with pm.Model() as model:
        rho, step = pm.Uniform("rho", -1, 1), pm.HalfNormal("step")
        state = pm.AR(
            "state", rho, step, init_dist=pm.Normal.dist(0, step / pt.sqrt(1 - rho**2)), shape=120
        )
        pm.Normal("y", state, pm.HalfNormal("sigma"), observed=y)
    kalman = sm.tsa.SARIMAX(y, order=(1, 0, 0), measurement_error=True)
    x, loglik = maximise(lambda r, s, t: kalman.loglike([r, s**2, t**2]), [0.8, 0.8, 1])
    return Case(model, dict(zip(["rho", "sigma", "step"], x, strict=True)), loglik=loglik)


def missing_covariate():
    rng = np.random.default_rng(10)
    x = rng.normal(2, 1, 40)
    y, lost = 1 + 2 * x + rng.normal(size=40), np.arange(40) % 4 == 0
    with pm.Model() as model:
        filled = pm.Normal(
            "x", pm.Normal("m"), pm.HalfNormal("s"), observed=np.ma.array(x, mask=lost)
        )
        pm.Normal("y", pm.Normal("a") + pm.Normal("b") * filled, pm.HalfNormal("sigma"), observed=y)

    def loglik(m, s, a, b, sigma):
        seen = stats.norm.logpdf(x, m, s) + stats.norm.logpdf(y, a + b * x, sigma)
        return np.where(lost, stats.norm.logpdf(y, a + b * m, np.hypot(b * s, sigma)), seen).sum()

    best, value = maximise(loglik, [2, 1, 1, 2, 1])
    return Case(model, dict(zip(["m", "s", "a", "b", "sigma"], best, strict=True)), loglik=value)


def missing_in_a_multivariate_normal():
    cov = np.array([[1, 0.8], [0.8, 1]])
    y = np.random.default_rng(11).multivariate_normal([1, 2], cov, 20)
    y[:6, 1] = np.nan
    with pm.Model() as model:
        pm.MvNormal("y", pm.Normal("mu", shape=2), cov, observed=y)
    x, value = maximise(
        lambda a, b: (
            stats.norm.logpdf(y[:6, 0], a).sum()
            + stats.multivariate_normal.logpdf(y[6:], [a, b], cov).sum()
        ),
        [1, 2],
    )
    return Case(model, {"mu": x}, loglik=value)


def missing_counts():
    y = np.ma.masked_less([3, 5, -1, 2, -1, 7], 0)
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 1, 1), observed=y)
    ends = crossings(lambda rate: stats.poisson.logpmf(17, 4 * rate), 4.25, 0.1, 20)
    return Case(
        model,
        {"rate": 4.25},
        loglik=stats.poisson.logpmf(y.compressed(), 4.25).sum(),
        profile={"rate": ends},
    )


def explicit_component_labels():
    rng = np.random.default_rng(12)
    y = np.concatenate([rng.normal(-2, 1, 30), rng.normal(3, 1, 50)])
    with pm.Model() as model:
        mu = pm.Normal("mu", [-1, 1], 5, transform=pm.distributions.transforms.ordered)
        label = pm.Categorical("label", pm.Dirichlet("w", [1, 1]), shape=80)
        pm.Normal("y", mu[label], pm.HalfNormal("sigma"), observed=y)
    x, value = maximise(
        lambda w, a, b, s: np.log(
            w * stats.norm.pdf(y, a, s) + (1 - w) * stats.norm.pdf(y, b, s)
        ).sum(),
        [0.4, -2, 3, 1],
    )
    return Case(model, {"mu": x[1:3], "sigma": x[3]}, loglik=value)


def abundance_from_repeated_counts():
    rng = np.random.default_rng(13)
    y = rng.binomial(rng.poisson(8, (30, 1)), 0.5, (30, 4))
    with pm.Model() as model:
        pm.Binomial(
            "y",
            pm.Poisson("present", pm.Gamma("density", 2, 0.5), shape=(30, 1)),
            pm.Beta("p", 2, 2),
            observed=y,
        )
    sizes = np.arange(80)

    def loglik(density, p):
        return np.log(
            stats.poisson.pmf(sizes, density)
            @ stats.binom.pmf(y, sizes[:, None, None], p).prod(axis=2)
        ).sum()

    x, value = maximise(loglik, [8, 0.5])
    return Case(model, {"density": x[0], "p": x[1]}, loglik=value)


def occupancy_with_site_effects():
    rng = np.random.default_rng(14)
    y = rng.binomial(12, special.expit(rng.normal(0, 1, 60))) * rng.binomial(1, 0.7, 60)
    with pm.Model() as model:
        occupied = pm.Bernoulli("occupied", pm.Beta("psi", 1, 1), shape=60)
        logits = pm.Normal("logits", pm.Normal("mu"), pm.HalfNormal("tau"), shape=60)
        pm.Binomial("y", 12, occupied * pm.math.sigmoid(logits), observed=y)

    def loglik(psi, mu, tau):
        return np.log(
            psi * stats.binom.pmf(y[:, None], 12, special.expit(mu + tau * NODES)) @ WEIGHTS
            + (1 - psi) * (y == 0)
        ).sum()

    x, value = maximise(loglik, [0.7, 0, 1])
    return Case(model, dict(zip(["psi", "mu", "tau"], x, strict=True)), loglik=value, rtol=5e-4)
