"""Interior maxima, in the many ways that people declare a model."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.sparse
import pytensor.tensor as pt
import statsmodels.api as sm
import xarray as xr
from pymc.model.transform import freeze_model
from pytensor.compile.ops import wrap_py
from scipy import optimize, sparse, special, stats

from cases import Case, crossings, maximise

Y = np.random.default_rng(0).normal(3, 2, 30)
NORMAL = {"mu": Y.mean(), "sigma": Y.std()}
NORMAL_SE = {"mu": Y.std() / np.sqrt(30), "sigma": Y.std() / np.sqrt(60)}
NORMAL_LOGLIK = stats.norm.logpdf(Y, Y.mean(), Y.std()).sum()


def _normal(model, prefix=""):
    def named(values):
        return {prefix + name: value for name, value in values.items()}

    half = Y.std() * np.sqrt(np.expm1(3.841458820694124 / 30))
    profile = {"mu": [Y.mean() - half, Y.mean() + half]}
    return Case(
        model,
        named(NORMAL),
        loglik=NORMAL_LOGLIK,
        se=named(NORMAL_SE),
        profile=named(profile),
        df=2,
    )


def _plain():
    pm.Normal(
        "y", pm.Normal("mu", 0, 1, initval=-4), pm.HalfNormal("sigma", 1, initval=9), observed=Y
    )


def with_initvals():
    with pm.Model() as model:
        _plain()
    return _normal(model)


def nested_model():
    with pm.Model(), pm.Model("inner") as inner:
        _plain()
    return _normal(inner, "inner::")


def frozen_model():
    with pm.Model() as model:
        _plain()
    return _normal(freeze_model(model))


def transform_switched_off():
    with pm.Model() as model:
        sigma = pm.HalfNormal("sigma", 1, default_transform=None)
        pm.Normal("y", pm.Flat("mu"), sigma, observed=pytensor.shared(Y))
    return _normal(model)


def prior_scaled_by_sigma():
    with pm.Model() as model:
        sigma = pm.InverseGamma("sigma", 3, 1)
        pm.Normal("y", pm.Normal("mu", 0, sigma), sigma, observed=Y)
        pm.Normal("next", model["mu"], sigma)
    return _normal(model)


def custom_prior():
    with pm.Model() as model:
        sigma = pm.CustomDist("sigma", logp=lambda v: pt.switch(v > 0, -v, -np.inf), initval=1.0)
        mu = pm.NormalMixture("mu", w=[0.5, 0.5], mu=[-1, 1], sigma=0.3)
        pm.Normal("y", mu, sigma, observed=Y)
    return _normal(model)


def operation_without_gradient():
    @wrap_py(itypes=[pt.dscalar, pt.dscalar], otypes=[pt.dvector])
    def black_box(mu, sigma):
        return stats.norm.logpdf(Y, mu, sigma)

    with pm.Model() as model:
        pm.Potential("y", black_box(pm.Normal("mu"), pm.HalfNormal("sigma")))
    return _normal(model)


def with_pymc_dims():
    rng = np.random.default_rng(1)
    x, counts = rng.normal(size=(40, 2)), np.array([5, 9, 16])
    y = 1 + x @ [2, -1] + rng.normal(size=40)
    with pm.Model(coords={"row": range(40), "term": ["u", "v"], "kind": list("abc")}) as model:
        design = pmd.Data("x", x, dims=("row", "term"))
        a, b = pmd.Normal("a", 0, 1), pmd.Normal("b", 0, 0.1, dims="term")
        sigma = pmd.HalfNormal("sigma", 1)
        pmd.Normal("y", a + design.dot(b), sigma, observed=xr.DataArray(y, dims="row"), dims="row")
        p = pmd.Dirichlet("p", pmd.as_xtensor(np.ones(3), dims=("kind",)), core_dims="kind")
        pm.Multinomial("n", 30, p.values, observed=counts)
    ols = sm.OLS(y, sm.add_constant(x)).fit()
    estimate = {
        "a": ols.params[0],
        "b": ols.params[1:],
        "sigma": np.sqrt(ols.ssr / 40),
        "p": counts / 30,
    }
    return Case(model, estimate)


def _line(x, y, **priors):
    with pm.Model() as model:
        a, b = pm.Normal("a", 0, 1), pm.Normal("b", 0, 1)
        pm.Normal("y", a + b * x, pm.HalfNormal("sigma", 1), observed=y)
    fit = stats.linregress(x, y)
    shrink = np.sqrt(1 - 2 / len(x))
    estimate = {
        "a": fit.intercept,
        "b": fit.slope,
        "sigma": np.std(y - fit.intercept - fit.slope * x),
    }
    return Case(model, estimate, se={"a": fit.intercept_stderr * shrink, "b": fit.stderr * shrink})


def timestamps_as_covariate():
    rng = np.random.default_rng(2)
    seconds = rng.uniform(0, 3600, 50)
    return _line(1.7e9 + seconds, 20 + 0.002 * seconds + rng.normal(size=50))


def tiny_units():
    rng = np.random.default_rng(3)
    x = rng.uniform(0, 1e6, 40)
    return _line(x, 3e-9 + 2e-15 * x + 1e-10 * rng.normal(size=40))


def huge_units():
    rng = np.random.default_rng(4)
    x = rng.uniform(0, 1e-7, 40)
    return _line(x, 5e11 + 3e18 * x + 1e10 * rng.normal(size=40))


def probit_with_sparse_design():
    rng = np.random.default_rng(5)
    x = rng.normal(size=(300, 4)) * (rng.random((300, 4)) < 0.4)
    y = rng.binomial(1, stats.norm.cdf(x @ [1, -0.5, 0.3, 0]))
    with pm.Model() as model:
        b = pm.Normal("b", 0, 1, shape=4)
        design = pytensor.sparse.as_sparse_variable(sparse.csr_matrix(x))
        pm.Bernoulli(
            "y",
            pm.math.invprobit(pytensor.sparse.structured_dot(design, b[:, None])[:, 0]),
            observed=y,
        )
    fit = sm.Probit(y, x).fit(disp=0)
    return Case(model, {"b": fit.params}, loglik=fit.llf, se={"b": fit.bse})


def softmax_regression():
    rng = np.random.default_rng(6)
    x = sm.add_constant(rng.normal(size=200))
    y = np.array(
        [rng.choice(3, p=p) for p in special.softmax(x @ [[0, 0.5, -0.3], [0, 1, -1]], axis=1)]
    )
    with pm.Model() as model:
        b = pm.Normal("b", 0, 1, shape=(2, 2))
        pm.Categorical("y", logit_p=pt.concatenate([pt.zeros((200, 1)), x @ b], axis=1), observed=y)
    fit = sm.MNLogit(y, x).fit(disp=0)
    return Case(model, {"b": fit.params}, loglik=fit.llf, se={"b": fit.bse})


def rate_ratio():
    with pm.Model() as model:
        rates = pm.Gamma("rates", 2, 2, shape=2)
        pm.Deterministic("ratio", rates[1] / rates[0])
        pm.Poisson("y", rates * [10, 20], observed=[3, 19])

    def profile(ratio):
        return stats.binom.logpmf(19, 22, 2 * ratio / (1 + 2 * ratio))

    return Case(model, {"ratio": 19 / 6}, profile={"ratio": crossings(profile, 19 / 6, 0.01, 100)})


def simplex_profiles():
    counts = np.array([2, 11, 30])
    with pm.Model() as model:
        pm.Multinomial("y", 43, pm.Dirichlet("p", np.ones(3)), observed=counts)
    ends = [
        crossings(lambda p, k=k: stats.binom.logpmf(k, 43, p), k / 43, 1e-6, 1 - 1e-6)
        for k in counts
    ]
    return Case(model, {"p": counts / 43}, profile={"p": ends}, df=2)


def correlation_matrix():
    y = np.random.default_rng(7).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 50)
    with pm.Model() as model:
        root, sd = pm.LKJCorr("root", n=2, eta=3), pm.HalfNormal("sd", shape=2)
        pm.Deterministic("rho", root[1, 0])
        pm.MvNormal("y", pm.Normal("mu", shape=2), chol=sd[:, None] * root, observed=y)
    rho = np.corrcoef(y.T)[0, 1]
    return Case(model, {"rho": rho, "sd": y.std(axis=0)}, se={"rho": (1 - rho**2) / np.sqrt(50)})


def angle_across_the_cut():
    y = stats.vonmises(3, np.pi - 0.02).rvs(60, random_state=np.random.default_rng(8))
    with pm.Model() as model:
        pm.VonMises("y", pm.VonMises("mu", 0, 0.5), pm.Gamma("kappa", 2, 1), observed=y)
    kappa, mu, _ = stats.vonmises.fit(y, fscale=1)
    return Case(
        model, {"mu": mu, "kappa": kappa}, se={"mu": (kappa * np.cos(y - mu).sum()) ** -0.5}
    )


def truncated_data():
    y = stats.truncnorm(-0.5, np.inf, 1, 2).rvs(200, random_state=np.random.default_rng(9))
    with pm.Model() as model:
        pm.Truncated(
            "y", pm.Normal.dist(pm.Normal("mu"), pm.HalfNormal("sigma")), lower=0, observed=y
        )
    x, loglik = maximise(lambda m, s: stats.truncnorm.logpdf(y, -m / s, np.inf, m, s).sum(), [1, 2])
    return Case(model, {"mu": x[0], "sigma": x[1]}, loglik=loglik)


def censored_gamma():
    y = np.minimum(np.random.default_rng(10).gamma(3, 2, 80), 8)
    with pm.Model() as model:
        shape, rate = pm.Gamma("shape", 2, 1), pm.Exponential("rate", 1)
        pm.Censored("y", pm.Gamma.dist(shape, rate), lower=None, upper=8, observed=y)

    def loglik(a, b):
        return np.where(
            y < 8, stats.gamma.logpdf(y, a, scale=1 / b), stats.gamma.logsf(8, a, scale=1 / b)
        ).sum()

    x, value = maximise(loglik, [3, 0.5])
    return Case(model, {"shape": x[0], "rate": x[1]}, loglik=value)


def zero_inflated_poisson():
    rng = np.random.default_rng(11)
    y = rng.poisson(2.5, 150) * rng.binomial(1, 0.7, 150)
    with pm.Model() as model:
        pm.ZeroInflatedPoisson("y", pm.Beta("psi", 1, 1), pm.Gamma("mu", 2, 1), observed=y)
    mu = optimize.brentq(lambda m: m / -np.expm1(-m) - y[y > 0].mean(), 0.1, 10)
    return Case(model, {"mu": mu, "psi": y.mean() / mu})


def observed_autoregression():
    y = np.cumsum(np.random.default_rng(12).normal(size=80)) * 0.3
    with pm.Model() as model:
        rho, sigma = pm.Normal("rho", shape=2), pm.HalfNormal("sigma")
        pm.AR("y", rho, sigma, constant=True, init_dist=pm.Normal.dist(0, 10), observed=y)
    return Case(model, {"rho": sm.OLS(y[1:], sm.add_constant(y[:-1])).fit().params})


def one_curve_per_group():
    """Standard normal amplitudes times exp(-k t) look like non-centred effects, and are not."""
    rng = np.random.default_rng(13)
    t, group = np.tile(np.linspace(0, 3, 15), 3), np.repeat([0, 1, 2], 15)
    y = np.array([1, 2, -1])[group] * np.exp(-0.8 * t) + rng.normal(0, 0.1, 45)
    with pm.Model() as model:
        a, k = pm.Normal("a", 0, 1, shape=3), pm.HalfNormal("k")
        pm.Normal("y", a[group] * pt.exp(-k * t), pm.HalfNormal("sigma"), observed=y)
    x = optimize.least_squares(
        lambda x: x[:3][group] * np.exp(-x[3] * t) - y, [1, 2, -1, 1], xtol=1e-14, ftol=1e-14
    ).x
    return Case(model, {"a": x[:3], "k": x[3]})


def extreme_values():
    """The support depends on the parameters, yet the maximum is regular."""
    y = stats.genextreme(0.2, 30, 5).rvs(80, random_state=np.random.default_rng(14))

    def logp(value, mu, sigma, xi):
        z = 1 + xi * (value - mu) / sigma
        return pt.switch(z > 0, -pt.log(sigma) - (1 + 1 / xi) * pt.log(z) - z ** (-1 / xi), -np.inf)

    with pm.Model() as model:
        mu, sigma, xi = (
            pm.Normal("mu", 20, 10),
            pm.HalfNormal("sigma", 5),
            pm.Normal("xi", 0.1, 0.3),
        )
        pm.CustomDist("y", mu, sigma, xi, logp=logp, observed=y)
    x, loglik = maximise(lambda m, s, c: stats.genextreme.logpdf(y, -c, m, s).sum(), [30, 5, -0.2])
    return Case(model, dict(zip(["mu", "sigma", "xi"], x, strict=True)), loglik=loglik)


def gaussian_process():
    rng = np.random.default_rng(15)
    t = np.sort(rng.uniform(0, 10, 30))
    y = np.sin(t) + rng.normal(0, 0.2, 30)
    with pm.Model() as model:
        scale, length = pm.HalfNormal("scale"), pm.Gamma("length", 2, 1)
        gp = pm.gp.Marginal(cov_func=scale**2 * pm.gp.cov.ExpQuad(1, length))
        gp.marginal_likelihood("y", t[:, None], y, sigma=pm.HalfNormal("sigma"), jitter=0)

    def loglik(a, length, s):
        cov = a**2 * np.exp(-0.5 * ((t - t[:, None]) / length) ** 2) + s**2 * np.eye(30)
        return stats.multivariate_normal.logpdf(y, cov=cov)

    x, value = maximise(loglik, [1, 1.5, 0.2])
    return Case(model, dict(zip(["scale", "length", "sigma"], x, strict=True)), loglik=value)
