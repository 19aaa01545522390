"""The most probable number: bacteria counted by dilution."""

import numpy as np
import pandas as pd
from story import Story

import bothways as bw
from bothways.models import most_probable_number
from bothways.models.canvas import BLACK, canvas

story = Story(__doc__, data="a table with columns amount, tubes and positive")
series = pd.DataFrame({"amount": [0.1, 0.01, 0.001], "tubes": 3, "positive": [3, 1, 0]})
series = story.table(
    series, "Three tubes at each of 0.1, 0.01 and 0.001 g, of which 3, 1 and 0 grew."
)
positive, tubes, amount = series["positive"], series["tubes"], series["amount"]

result = story.compare(most_probable_number(positive, tubes, amount))
row, grid = (
    result.summary().loc["concentration"],
    np.geomspace(amount.min() / 5, 5 * amount.max(), 200),
)
figure, axes = canvas(size=(6, 3.4))
axes.semilogx(grid, -np.expm1(-row["mle"] * grid), label="MLE")
axes.fill_between(
    grid,
    *-np.expm1(-np.outer(row[["post_lower", "post_upper"]].astype(float), grid)),
    alpha=0.2,
    label="95% credible",
)
axes.plot(amount, positive / tubes, "o", color=BLACK, label="tubes")
axes.set(xlabel="amount in a tube", ylabel="chance of growth")
axes.legend(frameon=False)
story.tell(
    "Most probable is not expected",
    f"""A tube grows if it gets at least one cell. The "most probable number" is the MLE,
    {row["mle"]:.4g} per unit of amount. A few tubes leave a long upper tail, so the posterior mean,
    {row["mean"]:.4g}, lies above the posterior's peak, {row["mode"]:.4g}.""",
    figure=figure,
)

# With no tube or every tube, the likelihood is a cliff, and the sampler needs short steps.
careful, extremes = story.sampling | {"target_accept": 0.99}, {}
for name, own in (("none grew", 0 * tubes), ("all grew", tubes)):
    extreme = bw.compare(most_probable_number(own, tubes, amount), **careful)
    extremes[name] = extreme.summary().loc["concentration"]
story.tell(
    "None, or all",
    """If no tube grows the MLE is 0, and if all do it is infinite. Each still has a one-sided
    interval. In the second case the posterior's upper end is the prior's alone: dilute further.""",
    table=pd.DataFrame(extremes)
    .T[["status", "mle", "mle_lower", "mle_upper", "post_lower", "post_upper", "reading"]]
    .infer_objects(),
)
story.finish(result)
