"""A spam filter: logistic regression, and what to do when a word is too good."""

import numpy as np
import pandas as pd
from scipy.special import expit
from story import Story

import bothways as bw
from bothways.models import logistic, predict_probability
from bothways.models.canvas import GREY, canvas

story = Story(__doc__, data="a table with a column called spam (0 or 1); the others are covariates")
rng = np.random.default_rng(4)
mail = pd.DataFrame(
    {
        "links": rng.poisson(2, 400),
        "free": rng.poisson(0.4, 400),
        "meeting": rng.poisson(0.5, 400),
        "winner": rng.poisson(0.03, 400),
    }
)
mail["spam"] = (rng.random(400) < expit(-1.5 + mail @ [0.5, 1.2, -1.5, 3])).astype(int)
table = story.table(mail, "Word and link counts in 400 simulated e-mails.", ["spam"])

result = story.compare(logistic(table, "spam"))
story.tell(
    "Wald against profile",
    """For a common word the log-likelihood is a parabola, and the three intervals agree. For a rare,
    strong one it is lopsided: Wald's symmetric interval misses that, and the profile does not.""",
    figure=bw.plot_intervals(result),
)

predicted = predict_probability(result, table.drop(columns="spam")).assign(spam=table["spam"])
ranked = predicted.sort_values("mean", ignore_index=True)
figure, axes = canvas(size=(6.5, 3.4))
axes.fill_between(
    ranked.index, ranked["post_lower"], ranked["post_upper"], alpha=0.25, label="95% credible"
)
axes.plot(ranked["mle"], ".", markersize=2, label="MLE")
axes.plot(ranked["spam"], "|", color=GREY, label="spam or not")
axes.set(xlabel="e-mails, from least to most suspect", ylabel="probability of spam")
axes.legend(frameon=False, loc="center left", markerscale=2)
story.tell(
    "Predictions",
    """The probability of being spam, both ways: for the first five e-mails in the table, and for all
    in the picture. The band is widest for those with a rare word.""",
    table=predicted.head(),
    figure=figure,
)

mail["jackpot"] = (mail["spam"].cumsum() <= 6) * mail["spam"]
separated = bw.compare(logistic(mail, "spam"), **story.sampling)
story.tell(
    "Separation",
    """In the simulated e-mails, add a word that is in six of the spam and in nothing else.""",
    separated.mle.message,
    "The other coefficients keep their estimates, and the prior gives this one a finite value.",
    table=separated.summary()[
        ["mle", "mle_lower", "mle_upper", "mean", "post_lower", "post_upper"]
    ],
    figure=bw.plot_belief(separated, "coefficient[jackpot]"),
)
story.finish(result)
