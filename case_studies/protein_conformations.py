"""Protein conformations: categories that the assay merges.

P(A) = theta and P(B) = 2 theta, but only "A or B" can be told from C.
"""

import numpy as np
from story import Story

import bothways as bw
from bothways.models import merged_categories
from bothways.models.canvas import BLACK, canvas

story = Story(
    __doc__,
    counts={"type": int, "nargs": 2, "default": [30, 70], "help": "molecules in A or B, and in C"},
)
merged, rest = story.options.counts

result = story.compare(merged_categories({"A or B": merged, "C": rest}, {"A": 1, "B": 2}))
theta = float(result.mle.estimate["theta"])
a, b = np.meshgrid(*2 * [np.linspace(1e-4, min(4.5 * theta + 0.05, 0.999), 300)])
with np.errstate(invalid="ignore"):
    loglik = merged * np.log(a + b) + rest * np.log1p(-a - b)
figure, axes = canvas(size=(5.4, 4))
shading = axes.pcolormesh(a, b, np.exp(loglik - np.nanmax(loglik)), cmap="Blues")
axes.plot([0, b.max() / 2], [0, b.max()], "--", color=BLACK, label="P(B) = 2 P(A)")
axes.plot(theta, 2 * theta, "o", color=BLACK, label="MLE")
axes.set(xlabel="P(A)", ylabel="P(B)")
axes.legend(frameon=False)
figure.colorbar(shading, label="relative likelihood")
story.tell(
    "A known ratio makes the parts identifiable",
    f"""Of {merged + rest} molecules (by default, made-up counts), {merged} are in A or B. The likelihood
    is a ridge along which only the sum matters. The known ratio cuts it at theta = {theta:.4g}, a
    third of the merged share.""",
    figure=figure,
)

every = bw.compare(merged_categories({"A or B": 12, "C": 0}, {"A": 1, "B": 2}), **story.sampling)
story.tell(
    "When every molecule is in A or B",
    f"""With 12 of 12, the MLE is the edge, 1/3, and claims that C never occurs. The posterior mean
    stays inside, at {every.summary().loc["theta", "mean"]:.3f}.""",
    figure=bw.plot_belief(every, "theta"),
)
story.finish(result)
