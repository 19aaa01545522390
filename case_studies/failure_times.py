"""Failure times: exponential and geometric lifetimes, with censoring."""

import numpy as np
import pandas as pd
from scipy import stats
from story import Story

import bothways as bw
from bothways.models import exponential, geometric
from bothways.models.canvas import BLACK, canvas

story = Story(
    __doc__,
    data="a table with columns time and failed (1, or 0 if it still worked)",
    rate={"type": float, "default": 0.02, "help": "a rate to test"},
)
hours = [3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487]
origin = "Hours between failures of one aircraft's air conditioning (Proschan 1963)."
table = story.table(pd.DataFrame({"time": hours, "failed": 1}), origin)
time, failed = table["time"], table["failed"]
model = exponential(time, failed)
if not failed.any():
    raise bw.BothwaysError(
        "No item failed, so the MLE of the rate is 0. This story needs a failure."
    )

result = story.compare(model)
rate, grid = result.summary().loc["rate"], np.linspace(0, time.max(), 200)
figure, axes = canvas(size=(6, 3.4))
stats.ecdf(stats.CensoredData.right_censored(time, failed == 0)).sf.plot(
    axes, color=BLACK, label="data"
)
axes.plot(grid, np.exp(-rate["mle"] * grid), label="MLE")
axes.fill_between(
    grid,
    *np.exp(-np.outer(rate[["post_lower", "post_upper"]].astype(float), grid)),
    alpha=0.2,
    label="95% credible",
)
axes.set(xlabel="time", ylabel="share still working", xlim=(0, 1.03 * time.max()))
axes.legend(frameon=False)
story.tell(
    "Failures over total time",
    f"""The MLE is {failed.sum():g} / {time.sum():g} = {rate["mle"]:.4g}: one over the mean, if nothing is
    censored. The likelihood is skewed, so the posterior mean, {rate["mean"]:.4g}, lies above it even
    though the prior is nearly flat.""",
    figure=figure,
)
story.tell(
    "Testing a stated rate",
    """A physicist tests a particle's predicted lifetime in the same way. The Bayes factor is the
    more cautious, as it charges the alternative for every rate that its prior allows.""",
    result.test(rate=story.options.rate),
)

stop, step = max(time.quantile(0.7), time[failed == 1].min()), time.mean() / 10
ended = failed.astype(bool) & (time <= stop)
fits = {
    "all the data": result.mle,
    "test stopped early": bw.mle(exponential(time.clip(upper=stop), ended)),
    "survivors dropped (wrong)": bw.mle(exponential(time[ended])),
}
means = pd.DataFrame(
    {
        name: fit.summary().loc["mean", ["mle", "mle_lower", "mle_upper"]]
        for name, fit in fits.items()
    }
).T
# A failure is found at the next check, and a survivor counts only the checks that it has passed.
counted = np.floor(time / step) + failed
checks = bw.mle(geometric(counted[counted > 0], failed[counted > 0]))
story.tell(
    "Censoring, and counting in steps",
    f"""If the test stops at time {stop:.4g}, the survivors still add their time, and the mean lifetime
    is only less sure. Dropping them makes it far too short. If items are checked only every
    {step:.3g}, the number of checks is geometric, and again the MLE is one over the mean:
    p = {float(checks.estimate["p"]):.4g}, for {float(checks.estimate["mean"]):.4g} checks.""",
    table=means.astype(float),
)
story.finish(result)
