"""The classic models against closed forms and SciPy, their simulators, and their refusals."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import bothways as bw
from bothways import models
from bothways.models.tables import read_grid

pytestmark = pytest.mark.filterwarnings("ignore::bothways.BothwaysWarning")
RNG = np.random.default_rng(0)
TIMES = 5 * RNG.weibull(1.5, 80)
ENDED, SEEN = TIMES < 6, np.minimum(TIMES, 6)
GROUPS = pd.DataFrame({"dose": RNG.normal(100, 10, 80), "site": RNG.choice(list("abc"), 80)})
SHARES = RNG.dirichlet([4, 2, 1], 30)
WAVE = 2 + 1.5 * np.cos(2 * np.pi * 0.31 * np.arange(60) - 2) + RNG.normal(0, 0.5, 60)
PULSE = np.hanning(12) * np.cos(np.arange(12))
ECHO = np.pad(2 * PULSE, (37, 31)) + RNG.normal(0, 0.2, 80)
WEIBULL = stats.weibull_min.fit(stats.CensoredData.right_censored(SEEN, ~ENDED), floc=0)

# Each model, a parameter, its known MLE, and how closely that is known.
KNOWN = {
    "multinomial": (
        lambda: models.multinomial({"a": 6, "b": 0, "c": 14}),
        "p",
        [0.3, 0, 0.7],
        1e-7,
    ),
    "merged": (
        lambda: models.merged_categories({"A or B": 30, "C": 70}, {"A": 1, "B": 2}),
        "p",
        [0.1, 0.2],
        1e-7,
    ),
    "tank": (lambda: models.german_tank([19, 40, 42, 60]), "total", 60, 0),
    "dilution": (
        lambda: models.most_probable_number([3, 1, 0], 3, [0.1, 0.01, 0.001]),
        "concentration",
        42.73,
        1e-4,
    ),
    "exponential": (
        lambda: models.exponential(SEEN, ENDED),
        "rate",
        ENDED.sum() / SEEN.sum(),
        1e-7,
    ),
    "geometric": (
        lambda: models.geometric(np.ceil(SEEN), ENDED),
        "p",
        ENDED.sum() / np.ceil(SEEN).sum(),
        1e-7,
    ),
    "weibull": (lambda: models.survival(SEEN, ENDED), "shape", WEIBULL[0], 1e-3),
    "von mises": (
        lambda: models.von_mises(SEEN),
        "kappa",
        stats.vonmises.fit(SEEN, fscale=1)[0],
        1e-6,
    ),
    "weighted": (
        lambda: models.weighted_mean(TIMES, 1 + SEEN, scatter=False),
        "mean",
        np.average(TIMES, weights=(1 + SEEN) ** -2),
        1e-7,
    ),
    "dirichlet": (lambda: models.dirichlet(100 * SHARES), "share", [4 / 7, 2 / 7, 1 / 7], 0.3),
    "overdispersed": (
        lambda: models.dirichlet_multinomial(np.round(200 * SHARES)),
        "share",
        [4 / 7, 2 / 7, 1 / 7],
        0.3,
    ),
    "tone": (lambda: models.tone(WAVE), "frequency", 0.31, 0.01),
    "uneven tone": (
        lambda: models.tone(np.delete(WAVE, [3, 9, 10]), np.delete(np.arange(60), [3, 9, 10]) / 10),
        "frequency",
        3.1,
        0.01,
    ),
    "echo": (lambda: models.pulse_delay(ECHO, PULSE), "delay", 37, 0.01),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_estimate_and_everything_built_on_it(name):
    build, parameter, mle, tolerance = KNOWN[name]
    result = bw.compare(build(), draws=200, chains=2, random_seed=1)
    assert_allclose(result.mle.estimate[parameter], mle, rtol=tolerance)
    if result.mle.n_observations > 10:
        assert result.loo().elpd == pytest.approx(result.mle.loglik - result.mle.df, abs=2)
    refits = result.mle.bootstrap(25, var_names=parameter)
    summary = result.summary(parameter)
    assert refits.outcomes["failed"] == 0
    assert np.all(np.abs(refits.estimates.median() - summary["mle"]) < 1.2 * summary["sd"])


def test_logistic_with_categories_and_predictions():
    design = sm.add_constant(pd.get_dummies(GROUPS, drop_first=True).astype(float))
    peer, result = (
        sm.Logit(ENDED, design).fit(disp=0),
        bw.compare(models.logistic(GROUPS, ENDED), random_seed=1),
    )
    assert_allclose(
        [result.mle.estimate["coefficient"], result.mle.se["coefficient"]],
        [peer.params, peer.bse],
        rtol=1e-5,
    )
    found, wanted = (
        models.predict_probability(result, GROUPS[:5]),
        peer.get_prediction(design[:5]).summary_frame(),
    )
    assert_allclose(
        found[["mle", "mle_lower", "mle_upper"]],
        wanted[["predicted", "ci_lower", "ci_upper"]],
        rtol=1e-5,
    )
    assert_allclose(found["mean"], found["mle"], atol=0.05)
    with pytest.raises(bw.BothwaysError, match="'site' has categories that the fit has not seen"):
        models.predict_probability(result, GROUPS[:1].assign(site="z"))


def test_exponential_survival_is_a_poisson_regression():
    peer = sm.GLM(
        ENDED, sm.add_constant(GROUPS["dose"]), sm.families.Poisson(), exposure=SEEN
    ).fit()
    result = bw.compare(
        models.survival(SEEN, ENDED, GROUPS[["dose"]], distribution="exponential"), draws=200
    )
    assert_allclose(
        np.hstack([result.mle.estimate[name] for name in ("intercept", "log_hazard_ratio")]),
        peer.params,
        rtol=1e-5,
    )
    curve = models.survival_curve(result, [0, 2], {"dose": 90})
    assert_allclose(curve["mle"], [1, np.exp(-2 * np.exp(peer.params @ [1, 90]))], rtol=1e-5)


def test_angles_across_the_cut():
    result = bw.compare(
        models.von_mises([170, -175, 178, -168, 175, -179], degrees=True), random_seed=1
    )
    row = result.summary().loc["mu"]
    assert (
        np.cos(row["mean"]) < -0.99
        and row["post_upper"] - row["post_lower"] < 0.5
        and row["r_hat"] < 1.02
    )


def test_no_tube_and_every_tube():
    for positive, mle, end in (
        (0, 0, [0, stats.chi2.ppf(0.95, 1) / 2 / 0.333]),
        (3, np.inf, [750, np.inf]),
    ):
        fit = bw.mle(models.most_probable_number([positive] * 3, 3, [0.1, 0.01, 0.001]))
        assert fit.estimate["concentration"] == mle
        assert_allclose(fit.interval("concentration"), end, rtol=1e-3)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: models.exponential([]), "'times' is empty"),
        (
            lambda: models.exponential(pd.Series([1, -2], name="hours")),
            "'hours' must hold.*row 1 has -2",
        ),
        (lambda: models.survival([1, 2, 3], [1, 0]), "'times' has 3, 'events' has 2"),
        (lambda: models.survival([1, 2], [1, 2]), "'events' must hold 0 and 1.*row 1"),
        (lambda: models.geometric([1, 0]), "whole numbers from 1 up; row 1"),
        (lambda: models.multinomial({"a": 1, "b": 2.5}), "row b has 2.5"),
        (lambda: models.merged_categories({"A": 3, "C": 7}, {"A": 1, "B": 2}), "each of A, B once"),
        (lambda: models.german_tank([4, 9, 4]), "seen twice; row 2"),
        (lambda: models.most_probable_number([4, 1], 3, [1, 0.1]), "No more tubes.*row 0"),
        (lambda: models.von_mises([10, 350]), "degrees=True"),
        (
            lambda: models.dirichlet(pd.DataFrame({"a": [0.5, 1], "b": [0.5, 0]})),
            "exactly 0, as 'b' has.*row 1",
        ),
        (lambda: models.dirichlet([[5, 3], [2, 9]]), "dirichlet_multinomial"),
        (lambda: models.cluster_parallax([1, np.inf], [1, 1]), "row 1 has inf"),
        (
            lambda: models.weighted_mean(pd.Series([1, 2]), pd.Series([1, 2], [1, 0])),
            "different orders",
        ),
        (
            lambda: models.logistic(GROUPS.assign(dose=[*range(79), "n/a"]), ENDED),
            "'dose' must hold.*row 79",
        ),
        (lambda: models.tone([1, 2, np.nan, 4, 5, 6]), "row 2 has nan"),
        (lambda: models.pulse_delay(PULSE, ECHO), "'pulse' must be shorter"),
        (lambda: models.mixture.model([1, 1, 2, 2], 3), "too few distinct rows"),
        (
            lambda: models.hmm.model([[1, 2, 3], [1, -1]], 2, "poisson"),
            "'sequence 1' must hold.*row 1",
        ),
        (lambda: models.pet.model(np.ones((4, 30)), 4), "misses the image"),
        (lambda: models.phylogeny.search({"a": "ACGT", "b": "ACG", "c": "ACGT"}), "b has 3"),
        (
            lambda: models.phylogeny.search({"a": "ACGT", "b": "ACET", "c": "ACGT"}),
            "b has 'E' at site 3",
        ),
        (
            lambda: models.phylogeny.model(dict.fromkeys("abc", "ACGT"), "(a,b,d);"),
            "differs in c, d",
        ),
    ],
)
def test_bad_input_names_the_column_or_row(build, message):
    with pytest.raises(bw.BothwaysError, match=message):
        build()


@pytest.mark.parametrize(
    "text",
    [
        "time,failed\n1.5,1\n20,0\n",
        "Bench test of time to failure\n\nFailed ; TIME ;note\r\n1;1,5;a\r\n;;\r\n0;20;b\r\n",
        '\ufeff"time"\t"failed"\n1.5e0\tTRUE\n20\tFALSE\n',
        "time;failed\n1,5;yes\n0.020,0;no\n",
        "time  failed\n 1.5   1\n 20    0",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "table.csv").write_text(text, newline="")
    assert models.read_table(tmp_path / "table.csv", ["time", "failed"])[
        ["time", "failed"]
    ].values.tolist() == [[1.5, 1], [20, 0]]


def test_a_grid_of_counts(tmp_path):
    (tmp_path / "grid.csv").write_text("Scan of a phantom\n0;3;10\n\n1200;5;6\n")
    assert read_grid(tmp_path / "grid.csv").tolist() == [[0, 3, 10], [1200, 5, 6]]
    (tmp_path / "grid.csv").write_text("0;3;10\n1.000;5;6\n")
    with pytest.raises(bw.BothwaysError, match="see line 2"):
        read_grid(tmp_path / "grid.csv")
