"""Edges, missing maxima, ridges, several modes, integers, jumps and corners."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import statsmodels.api as sm
from scipy import optimize, special, stats

from cases import Case, crossings, maximise

HALF_CUT = 3.841458820694124 / 2


def all_successes():
    with pm.Model() as model:
        p = pm.Beta("p", 1, 5)
        pm.Deterministic("odds", p / (1 - p))
        pm.Bernoulli("y", p, observed=np.ones(12, int))
    profile = {"p": [np.exp(-HALF_CUT / 12), 1]}
    return Case(
        model,
        {"p": 1, "odds": np.inf},
        "boundary",
        0.0,
        {"p": np.nan},
        profile,
        says="its possible values",
    )


def stopped_by_the_prior():
    with pm.Model() as model:
        pm.Poisson("y", pm.Uniform("rate", 0, 10), observed=[14, 11, 17])
    return Case(model, {"rate": 10}, "boundary", says="bound of its prior")


def stopped_by_a_potential():
    y = np.array([[3.0, 2.5, 3.5], [1.0, 2.0, 1.5]])
    with pm.Model() as model:
        mu = pm.Normal("mu", [0, 1], 5)
        pm.Potential("order", pt.switch(mu[0] <= mu[1], 0, -np.inf))
        pm.Normal("y", mu[:, None], 1, observed=y)
    return Case(
        model,
        {"mu": [2.25, 2.25]},
        "boundary",
        options={"prior": ["order"]},
        says="bound of its prior",
    )


def tied_ordering():
    y = np.array([[0.0, 1.0], [3.0, 4.0], [2.0, 3.0], [7.0, 8.0]])
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 5, shape=4, transform=pm.distributions.transforms.ordered)
        pm.Normal("y", mu[:, None], 1, observed=y)
    return Case(model, {"mu": [0.5, 3, 3, 7.5]}, "boundary")


def empty_last_categories():
    with pm.Model() as model:
        pm.Categorical("y", pm.Dirichlet("p", np.ones(5)), observed=[1, 1, 2, 2, 2, 1, 2, 2])
    zero = [0, -np.expm1(-HALF_CUT / 8)]
    ends = [
        crossings(lambda p, k=k: stats.binom.logpmf(k, 8, p), k / 8, 1e-6, 1 - 1e-6) for k in (3, 5)
    ]
    return Case(
        model, {"p": [0, 3 / 8, 5 / 8, 0, 0]}, "boundary", profile={"p": [zero, *ends, zero, zero]}
    )


def no_overdispersion():
    y = np.random.default_rng(0).binomial(20, 0.5, 60)
    with pm.Model() as model:
        pm.NegativeBinomial(
            "y", mu=pm.Gamma("mu", 2, 0.2), alpha=pm.Exponential("alpha", 1), observed=y
        )
    loglik = stats.poisson.logpmf(y, y.mean()).sum()
    return Case(
        model,
        {"mu": y.mean(), "alpha": np.inf},
        "unbounded",
        loglik,
        {"mu": np.sqrt(y.mean() / 60)},
    )


def no_overdispersion_on_log_scale():
    y = np.random.default_rng(1).binomial(30, 0.5, 300)
    with pm.Model() as model:
        mu, alpha = pt.exp(pm.Normal("a")), pt.exp(pm.Normal("log_alpha"))
        pm.NegativeBinomial("y", mu=mu, alpha=alpha, observed=y)
    return Case(
        model,
        {"a": np.log(y.mean()), "log_alpha": np.inf},
        "unbounded",
        stats.poisson.logpmf(y, y.mean()).sum(),
    )


def light_tails():
    y = np.random.default_rng(2).uniform(0, 1, 100)
    with pm.Model() as model:
        pm.StudentT(
            "y",
            pm.Gamma("nu", 2, 0.1),
            mu=pm.Normal("mu"),
            sigma=pm.HalfNormal("sigma"),
            observed=y,
        )
    loglik = stats.norm.logpdf(y, y.mean(), y.std()).sum()
    return Case(model, {"nu": np.inf, "mu": y.mean(), "sigma": y.std()}, "unbounded", loglik)


def partial_separation():
    rng = np.random.default_rng(3)
    x, flag = rng.normal(size=80), np.arange(80) < 7
    y = np.where(flag, 1, rng.binomial(1, special.expit(0.4 + x)))
    with pm.Model() as model:
        b = pm.Normal("b", 0, 2, shape=3)
        pm.Bernoulli("y", logit_p=b[0] + b[1] * x + b[2] * flag, observed=y)
    rest = sm.Logit(y[~flag], sm.add_constant(x[~flag])).fit(disp=0)
    return Case(
        model,
        {"b": [*rest.params, np.inf]},
        "unbounded",
        rest.llf,
        {"b": [*rest.bse, np.nan]},
        df=3,
        says="b[2] goes to +inf",
    )


def separation_off_centre():
    x = np.array([101.0, 103, 104, 106, 107, 110, 112, 115])
    with pm.Model() as model:
        pm.Bernoulli(
            "y", pm.math.sigmoid(pm.Normal("a") + pm.Normal("b", 0, 0.1) * x), observed=x > 106.5
        )
    return Case(model, {"a": -np.inf, "b": np.inf}, "unbounded", 0.0)


def separation_with_free_intercept():
    x = np.array([-3.0, -2, -0.5, 1, 2, 4])
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=pm.Normal("a") + pm.Normal("b") * x, observed=x < 0)
    return Case(model, {"a": np.nan, "b": -np.inf}, "unbounded", 0.0, df=2)


def empty_treated_arm():
    with pm.Model() as model:
        a, b = pm.Normal("a"), pm.Normal("b")
        pm.Deterministic("ratio", pt.exp(b))
        pm.Poisson("y", pt.exp(a + b * np.array([0, 1])), observed=[9, 0])
    top = np.expm1(HALF_CUT / 9)
    profile = {"b": [-np.inf, np.log(top)], "ratio": [0, top]}
    return Case(
        model,
        {"a": np.log(9), "b": -np.inf, "ratio": 0},
        "unbounded",
        se={"a": 1 / 3},
        profile=profile,
    )


def empty_control_arm():
    with pm.Model() as model:
        a, b = pm.Normal("a"), pm.Normal("b")
        pm.Deterministic("treated", pm.math.sigmoid(a + b))
        pm.Binomial("y", 20, logit_p=a + b * np.array([0, 1]), observed=[0, 5])
    estimate = {"a": -np.inf, "b": np.inf, "treated": 0.25}
    return Case(model, estimate, "unbounded", se={"treated": np.sqrt(0.25 * 0.75 / 20)})


def identical_observations():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), pm.HalfNormal("sigma"), observed=[4.2, 4.2, 4.2])
    return Case(model, {"mu": 4.2, "sigma": 0}, "unbounded", np.inf, says="without limit")


def perfect_line():
    x = np.linspace(0.1, 1.7, 9)
    with pm.Model() as model:
        pm.Normal(
            "y",
            pm.Normal("a") + pm.Normal("b") * x,
            pt.exp(pm.Normal("log_sigma")),
            observed=0.3 + 1.9 * x,
        )
    return Case(model, {"a": 0.3, "b": 1.9, "log_sigma": -np.inf}, "unbounded", np.inf)


def group_of_one():
    y, group = np.array([1.0, 2, 4, 7]), np.array([0, 0, 0, 1])
    with pm.Model() as model:
        pm.Normal(
            "y", pm.Normal("mu", shape=2)[group], pm.HalfNormal("sigma", shape=2)[group], observed=y
        )
    return Case(model, {"mu": [7 / 3, 7], "sigma": [y[:3].std(), 0]}, "unbounded", np.inf)


def saturation_never_reached():
    x = np.arange(1.0, 11)
    y = 2 * x + 0.02 * x**2 + np.random.default_rng(4).normal(0, 0.1, 10)
    with pm.Model() as model:
        top, half = pm.HalfNormal("top", 30), pm.HalfNormal("half", 10)
        pm.Deterministic("slope", top / half)
        pm.Normal("y", top * x / (half + x), pm.HalfNormal("sigma"), observed=y)
    return Case(model, {"top": np.inf, "half": np.inf, "slope": x @ y / (x @ x)}, "unbounded")


def dummy_trap():
    rng = np.random.default_rng(5)
    group, x = np.repeat([0, 1, 2], 10), rng.normal(size=30)
    y = group + 0.5 * x + rng.normal(size=30)
    with pm.Model() as model:
        effect = pm.Normal("effect", shape=3)
        pm.Deterministic("contrast", effect[1] - effect[0])
        pm.Normal(
            "y",
            pm.Normal("a") + effect[group] + pm.Normal("b") * x,
            pm.HalfNormal("sigma"),
            observed=y,
        )
    ols = sm.OLS(y, np.column_stack([np.ones(30), group == 1, group == 2, x])).fit()
    estimate = {"a": np.nan, "effect": [np.nan] * 3, "contrast": ols.params[1], "b": ols.params[3]}
    se = {"contrast": ols.bse[1] * np.sqrt(26 / 30), "b": ols.bse[3] * np.sqrt(26 / 30)}
    half = se["contrast"] * np.sqrt(30 * np.expm1(2 * HALF_CUT / 30))
    profile = {"a": [-np.inf, np.inf], "contrast": [ols.params[1] - half, ols.params[1] + half]}
    return Case(
        model, estimate, "unidentified", ols.llf, se, profile, df=5, says="leaves the likelihood"
    )


def product_of_probabilities():
    with pm.Model() as model:
        both = pm.Deterministic("both", pm.Beta("p", 2, 2) * pm.Beta("q", 5, 1))
        pm.Binomial("y", 50, both, observed=31)
    low = crossings(lambda p: stats.binom.logpmf(31, 50, p), 0.62, 0.01, 0.99)[0]
    se = {"both": np.sqrt(0.62 * 0.38 / 50)}
    return Case(
        model,
        {"p": np.nan, "q": np.nan, "both": 0.62},
        "unidentified",
        se=se,
        profile={"p": [low, 1]},
        df=1,
    )


def product_of_slopes():
    rng = np.random.default_rng(6)
    x = rng.normal(size=30)
    y = -2 * x + rng.normal(size=30)
    with pm.Model() as model:
        slope = pm.Deterministic("slope", pm.Normal("a") * pm.Normal("b"))
        pm.Normal("y", slope * x, 1, observed=y)
    return Case(
        model,
        {"a": np.nan, "slope": x @ y / (x @ x)},
        "unidentified",
        se={"slope": (x @ x) ** -0.5},
        df=1,
    )


def sum_of_variances():
    y = np.random.default_rng(7).normal(0, 0.3, 40)
    with pm.Model() as model:
        total = pm.Deterministic(
            "total", pt.sqrt(pm.HalfNormal("a", 5) ** 2 + pm.HalfNormal("b", 1) ** 2)
        )
        pm.Normal("y", 0, total, observed=y)
    return Case(
        model, {"a": np.nan, "b": np.nan, "total": np.sqrt(np.mean(y**2))}, "unidentified", df=1
    )


def unused_parameter_and_empty_level():
    with pm.Model() as model:
        pm.HalfNormal("spare")
        pm.Poisson(
            "y", pt.exp(pm.Normal("level", shape=3)[np.array([0, 0, 2])]), observed=[3, 5, 2]
        )
    return Case(
        model, {"spare": np.nan, "level": [np.log(4), np.nan, np.log(2)]}, "unidentified", df=2
    )


def ridge_and_empty_arm():
    with pm.Model() as model:
        rate = pt.exp(pm.Normal("a") + pm.Normal("b") + pm.Normal("c") * np.array([0, 1]))
        pm.Deterministic("base", rate[0])
        pm.Poisson("y", rate, observed=[6, 0])
    return Case(model, {"a": np.nan, "b": np.nan, "c": -np.inf, "base": 6}, "unbounded", df=2)


def more_parameters_than_rows():
    x = np.random.default_rng(8).normal(size=(3, 6))
    with pm.Model() as model:
        fitted = pm.Deterministic("fitted", x @ pm.Normal("b", shape=6))
        pm.Normal("y", fitted, 1, observed=[1.0, -2, 0.5])
    return Case(
        model,
        {"b": [np.nan] * 6, "fitted": [1, -2, 0.5]},
        "unidentified",
        se={"fitted": [1, 1, 1]},
        df=3,
    )


def frequency_of_a_tone():
    t = np.arange(200.0)
    y = 0.8 * np.sin(2 * np.pi * 0.3173 * t + 1) + np.random.default_rng(9).normal(size=200)
    with pm.Model() as model:
        f, gain = pm.Uniform("f", 0, 0.5), pm.HalfNormal("gain", 2)
        wave = gain * pt.sin(2 * np.pi * f * t + pm.Uniform("phase", -np.pi, np.pi))
        pm.Normal("y", wave, pm.HalfNormal("sigma"), observed=y)
    x = optimize.least_squares(
        lambda x: x[1] * np.sin(2 * np.pi * x[0] * t + x[2]) - y,
        [0.3173, 0.8, 1],
        xtol=1e-15,
        ftol=1e-15,
    ).x
    return Case(model, dict(zip(["f", "gain", "phase"], x, strict=True)), says="other maxima")


def period_with_sine_and_cosine():
    rng = np.random.default_rng(10)
    t = np.sort(rng.uniform(1900, 2000, 120))
    y = 5 + np.cos(2 * np.pi * t / 3.7) + rng.normal(0, 0.7, 120)
    with pm.Model() as model:
        angle, b = 2 * np.pi * t / pm.LogNormal("period", np.log(10), 1), pm.Normal("b", shape=3)
        pm.Normal(
            "y",
            b[0] + b[1] * pt.sin(angle) + b[2] * pt.cos(angle),
            pm.HalfNormal("sigma"),
            observed=y,
        )

    def profile(period):
        angle = 2 * np.pi * t / period
        return sm.OLS(y, np.column_stack([np.ones(120), np.sin(angle), np.cos(angle)])).fit().llf

    x, loglik = maximise(profile, [3.7])
    return Case(model, {"period": x[0]}, loglik=loglik)


def distant_cauchy_mode():
    y = np.array([-1.0, 0.3, 1.1, 399, 400.2, 400.5, 401, 402])
    with pm.Model() as model:
        pm.Cauchy("y", pm.Normal("loc", 0, 1), 0.5, observed=y)
    x, loglik = maximise(lambda m: stats.cauchy.logpdf(y, m, 0.5).sum(), [400.5])
    return Case(model, {"loc": x[0]}, loglik=loglik)


def mixture_with_free_scales():
    rng = np.random.default_rng(11)
    y = np.concatenate([rng.normal(50, 5, 40), rng.normal(75, 8, 50), [118.0]])
    with pm.Model() as model:
        mu = pm.Normal("mu", [0, 1], 100, transform=pm.distributions.transforms.ordered)
        pm.NormalMixture(
            "y", pm.Dirichlet("w", [1, 1]), mu, pm.HalfNormal("sigma", 10, shape=2), observed=y
        )

    def loglik(w, a, b, s, t):
        return np.log(w * stats.norm.pdf(y, a, s) + (1 - w) * stats.norm.pdf(y, b, t)).sum()

    x, value = maximise(loglik, [0.45, 50, 75, 5, 8])
    return Case(model, {"mu": x[1:3], "sigma": x[3:]}, loglik=value)


def mixture_from_a_symmetric_start():
    rng = np.random.default_rng(12)
    y = np.concatenate([rng.poisson(2, 70), rng.poisson(9, 30)])
    with pm.Model() as model:
        rates = pm.Gamma("rates", 2, 0.5, shape=2)
        pm.Deterministic("high", rates.max())
        pm.Mixture("y", pm.Dirichlet("w", [1, 1]), pm.Poisson.dist(rates), observed=y)
    x, value = maximise(
        lambda w, a, b: np.log(
            w * stats.poisson.pmf(y, a) + (1 - w) * stats.poisson.pmf(y, b)
        ).sum(),
        [0.7, 2, 9],
    )
    return Case(model, {"high": x[2]}, loglik=value)


def population_size():
    with pm.Model() as model:
        pm.HyperGeometric("y", pm.DiscreteUniform("size", 200, 100_000), 120, 90, observed=7)
    return Case(model, {"size": 120 * 90 // 7}, rtol=0)


def binomial_size_and_probability():
    y = np.array([16, 18, 22, 25, 21, 19, 20, 23, 17, 20])
    with pm.Model() as model:
        pm.Binomial("y", pm.Poisson("size", 15), pm.Beta("p", 1, 1), observed=y)
    size = max(range(25, 3000), key=lambda n: stats.binom.logpmf(y, n, y.mean() / n).sum())
    return Case(model, {"size": size, "p": y.mean() / size})


def binomial_size_without_limit():
    with pm.Model() as model:
        pm.Binomial("y", pm.Poisson("size", 30), pm.Beta("p", 1, 1), observed=[2, 15, 7, 21, 4])
    return Case(model, {"size": np.inf}, "unbounded")


def two_switch_points():
    t = np.arange(90)
    y = np.select([t < 25, t < 70], [0.0, 2.0], -1.0) + np.random.default_rng(13).normal(size=90)
    with pm.Model() as model:
        first = pm.DiscreteUniform("first", 1, 88)
        second, level = pm.DiscreteUniform("second", first + 1, 89), pm.Normal("level", shape=3)
        pm.Normal("y", level[(t >= first).astype("int64") + (t >= second)], 1, observed=y)
    pairs = [(a, b) for a in range(1, 89) for b in range(a + 1, 90)]
    best = min(pairs, key=lambda pair: sum(part.var() * len(part) for part in np.split(y, pair)))
    return Case(
        model, {"first": best[0], "second": best[1], "level": [p.mean() for p in np.split(y, best)]}
    )


def continuous_threshold():
    x = np.arange(40.0)
    y = np.where(x > 26.5, 3.0, 0.0) + np.random.default_rng(14).normal(size=40)
    with pm.Model() as model:
        mu = pt.switch(x > pm.Uniform("cut", 0, 39), pm.Normal("after"), pm.Normal("before"))
        pm.Normal("y", mu, pm.HalfNormal("sigma"), observed=y)
    k = min(range(1, 40), key=lambda k: y[:k].var() * k + y[k:].var() * (40 - k))
    return Case(model, {"cut": k - 0.5, "before": y[:k].mean(), "after": y[k:].mean()}, rtol=1e-3)


def pareto_threshold():
    y = 2500 * (1 + np.random.default_rng(15).pareto(2.5, 50))
    with pm.Model() as model:
        pm.Pareto("y", pm.Gamma("alpha", 2, 1), pm.HalfNormal("least", 10), observed=y)
    alpha = 1 / np.log(y / y.min()).mean()
    return Case(
        model,
        {"least": y.min(), "alpha": alpha},
        "boundary",
        se={"alpha": alpha / np.sqrt(50)},
        says="set by the data",
    )


def uniform_centre_and_width():
    y = np.random.default_rng(16).uniform(40, 55, 25)
    with pm.Model() as model:
        centre, half = pm.Normal("centre", 0, 10), pm.HalfNormal("half", 3)
        pm.Uniform("y", centre - half, centre + half, observed=y)
    return Case(
        model,
        {"centre": (y.max() + y.min()) / 2, "half": np.ptp(y) / 2},
        "boundary",
        -25 * np.log(np.ptp(y)),
    )


def shifted_exponential():
    y = -3 + np.random.default_rng(17).exponential(2, 30)
    with pm.Model() as model:
        shift, rate = pm.Normal("shift"), pm.Exponential("rate", 1)
        pm.CustomDist(
            "y",
            shift,
            rate,
            dist=lambda s, r, size: s + pm.Exponential.dist(r, size=size),
            observed=y,
        )
    return Case(model, {"shift": y.min(), "rate": 1 / (y.mean() - y.min())}, "boundary")


def laplace_location():
    y = np.random.default_rng(18).laplace(7, 2, 41)
    with pm.Model() as model:
        pm.Laplace("y", pm.Normal("mu"), pm.HalfNormal("b"), observed=y)
    spread = np.abs(y - np.median(y)).mean()
    ends = crossings(lambda m: -41 * np.log(np.abs(y - m).mean()), np.median(y), 0, 20)
    return Case(model, {"mu": np.median(y), "b": spread}, profile={"mu": ends}, says="corner")


def laplace_with_even_count():
    y = np.random.default_rng(19).laplace(0, 1, 20)
    with pm.Model() as model:
        pm.Laplace("y", pm.Normal("mu", 5), pm.HalfNormal("b"), observed=y)
    spread = np.abs(y - np.median(y)).mean()
    return Case(model, {"b": spread}, loglik=-20 * (np.log(2 * spread) + 1))


def least_absolute_deviations():
    rng = np.random.default_rng(20)
    x = np.column_stack([np.ones(101), rng.normal(size=(101, 4)) * [1, 100, 0.01, 1]])
    y = x @ [1, 2, 0.03, 50, -1] + rng.laplace(size=101)
    with pm.Model() as model:
        pm.Laplace("y", x @ pm.Normal("b", shape=5), pm.HalfNormal("scale"), observed=y)
    slack = np.eye(101)
    program = optimize.linprog(
        np.r_[np.zeros(5), np.ones(202)],
        A_eq=np.hstack([x, slack, -slack]),
        b_eq=y,
        bounds=[(None, None)] * 5 + [(0, None)] * 202,
    )
    return Case(model, {"b": program.x[:5], "scale": program.fun / 101})


def broken_stick():
    x = np.linspace(0, 10, 60)
    y = 1 + 0.2 * x + 1.5 * np.maximum(x - 7.3, 0) + np.random.default_rng(21).normal(0, 0.4, 60)
    with pm.Model() as model:
        knot, b = pm.Uniform("knot", 0, 10), pm.Normal("b", shape=3)
        pm.Normal(
            "y",
            b[0] + b[1] * x + b[2] * pt.maximum(x - knot, 0),
            pm.HalfNormal("sigma"),
            observed=y,
        )

    def profile(knot):
        return sm.OLS(y, np.column_stack([np.ones(60), x, np.maximum(x - knot, 0)])).fit().llf

    best, loglik = maximise(profile, [max(np.linspace(0.5, 9.5, 400), key=profile)])
    return Case(model, {"knot": best[0]}, loglik=loglik)


def regression_with_one_sided_errors():
    rng = np.random.default_rng(22)
    x = np.column_stack([np.ones(80), rng.normal(size=(80, 5))])
    y = x @ np.arange(6.0) + rng.exponential(1, 80)
    with pm.Model() as model:
        floor = x @ pm.Normal("b", [-30, 0, 0, 0, 0, 0], 5)
        pm.CustomDist(
            "y",
            floor,
            dist=lambda floor, size: floor + pm.Exponential.dist(1, size=size),
            observed=y,
        )
    program = optimize.linprog(-x.sum(axis=0), x, y, bounds=(None, None))
    return Case(model, {"b": program.x}, "boundary", -program.fun - y.sum())


def identity_link_reaching_zero():
    x, y = np.array([-1.0, 0, 1, 2, 3]), np.array([0, 0, 1, 4, 9])
    with pm.Model() as model:
        pm.Poisson("y", pm.Normal("a", 3) + pm.Normal("b") * x, observed=y)
    return Case(model, {"a": 1.4, "b": 1.4}, "boundary")


def three_parameter_lognormal():
    """The likelihood is infinite at the smallest observation, but has a proper local maximum."""
    y = 10 + np.random.default_rng(23).lognormal(1, 0.5, 80)
    with pm.Model() as model:
        parameters = pm.Normal("shift", 5, 5), pm.Normal("mu"), pm.HalfNormal("sigma")
        pm.CustomDist(
            "y",
            *parameters,
            dist=lambda a, m, s, size: a + pm.LogNormal.dist(m, s, size=size),
            observed=y,
        )
    x, loglik = maximise(
        lambda a, m, s: stats.lognorm.logpdf(y, s, a, np.exp(m)).sum(), [10, 1, 0.5]
    )
    return Case(model, {"shift": x[0], "sigma": x[2]}, loglik=loglik)
