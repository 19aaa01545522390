"""A microbiome: shares of a whole, and what to do with zeros."""

import numpy as np
import pandas as pd
from scipy import stats
from story import Story

import bothways as bw
from bothways.models import dirichlet, dirichlet_multinomial
from bothways.models.canvas import GREY, canvas, text

story = Story(
    __doc__, data="a table with a column called sample, and a column of counts for each taxon"
)
rng, alpha = (
    np.random.default_rng(0),
    {"Bacteroides": 4, "Prevotella": 1.5, "Roseburia": 0.8, "Akkermansia": 0.25},
)
reads = pd.DataFrame(
    rng.multinomial(150, rng.dirichlet(list(alpha.values()), 25)), columns=list(alpha)
)
origin = f"150 simulated reads from each of 25 guts, with true alpha {list(alpha.values())}."
counts = story.table(reads.assign(sample=range(25)), origin, ["sample"]).set_index("sample")

result = story.compare(dirichlet_multinomial(counts))
shares, estimate = counts.div(counts.sum(axis=1), axis=0), result.mle.estimate["alpha"].values
figure, axes = canvas(size=(6.5, 1.4 + 0.5 * len(estimate)))
places = np.arange(len(estimate))
heights = places + rng.uniform(-0.15, 0.15, shares.shape)
axes.plot(shares.to_numpy().ravel(), heights.ravel(), ".", color=GREY, label="samples")
axes.hlines(
    places,
    *stats.beta.interval(0.9, estimate, estimate.sum() - estimate),
    linewidth=14,
    alpha=0.3,
    label="90% of guts, by the MLE",
)
axes.set_yticks(places, map(text, counts))
axes.set_xlabel("share of reads")
axes.legend(frameon=False)
story.tell(
    "How much do guts differ?",
    f"""Each gut has its own shares, drawn from a Dirichlet. The precision, the sum of alpha, says how
    alike they are: {estimate.sum():.3g} by the MLE, and {result.summary().loc["precision", "mean"]:.3g}
    by the posterior mean. The prior is nearly flat in the log of each alpha. One flat in alpha itself
    would inflate their sum, the more so the more taxa there are.""",
    figure=figure,
)

try:
    verdict = bw.mle(dirichlet(shares)).message
except bw.BothwaysError as error:
    verdict = f"The shares alone are refused. {error}"
patched = {}
for small in (1e-3, 1e-8):
    filled = shares.mask(shares == 0, small)
    fit = bw.mle(dirichlet(filled.div(filled.sum(axis=1), axis=0)))
    patched[f"zeros set to {small:g}"] = fit.estimate["alpha"].values
story.tell(
    "Zeros",
    verdict,
    """Replacing zeros with a small number gives an answer that depends on the number. A count of 0
    means only that the taxon was too rare to be read, and the Dirichlet-multinomial knows that.""",
    table=pd.DataFrame({"from the counts": estimate, **patched}, counts.columns),
)
story.finish(result)
