"""The distance of a star cluster, from parallaxes with known errors."""

import numpy as np
import pandas as pd
from story import Story

import bothways as bw
from bothways.models import cluster_parallax
from bothways.models.canvas import BLUE, GREY, ORANGE, canvas

story = Story(__doc__, data="a table with columns parallax and parallax_error, in milliarcseconds")
rng = np.random.default_rng(3)
errors = rng.lognormal(np.log(0.1), 0.8, 25)
stars = pd.DataFrame(
    {"parallax": rng.normal(7.37, np.hypot(0.2, errors)), "parallax_error": errors}
)
stars = story.table(
    stars, "25 simulated stars about a parallax of 7.37 mas (135.7 pc), with a true scatter of 0.2."
)
parallax, error = stars["parallax"], stars["parallax_error"]

common = bw.mle(cluster_parallax(parallax, error, scatter=False))
story.tell(
    "The weighted mean",
    f"""If all the stars were at one distance, the MLE would be the mean weighted by inverse variance,
    {np.average(parallax, weights=error**-2):.4f}. The fit gives {float(common.estimate["parallax"]):.4f}
    ± {float(common.se["parallax"]):.4f}.""",
)

result = story.compare(cluster_parallax(parallax, error))
summary, order = result.summary(), np.argsort(error.to_numpy())
figure, axes = canvas(size=(6.5, 3.6))
axes.errorbar(
    range(len(stars)), parallax.iloc[order], error.iloc[order], fmt=".", color=GREY, elinewidth=0.7
)
axes.axhspan(
    *summary.loc["parallax", ["mle_lower", "mle_upper"]],
    color=BLUE,
    alpha=0.3,
    label="with scatter",
)
axes.axhspan(*common.interval("parallax").values, color=ORANGE, alpha=0.7, label="one distance")
axes.set(xlabel="stars, most precise first", ylabel="parallax (mas)")
figure.legend(loc="outside upper center", ncols=2, frameon=False, title="95% interval of the mean")
story.tell(
    "A cluster has depth",
    result.test(scatter=0),
    f"""With a scatter of {summary.loc["scatter", "mle"]:.3f}, the most precise stars no longer rule, and
    the standard error is {summary.loc["parallax", "se"]:.4f}. The distance is derived from the mean
    parallax: {summary.loc["distance", "mle"]:.1f} pc ({summary.loc["distance", "mle_lower"]:.1f} to
    {summary.loc["distance", "mle_upper"]:.1f}). The posterior is a little wider, as it carries the doubt
    about the scatter, whose MLE runs low.""",
    figure=figure,
)
story.finish(result)
