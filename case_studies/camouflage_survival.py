"""Does camouflage help prey survive? Right-censored times with a covariate."""

import numpy as np
import pandas as pd
from scipy import stats
from story import Story

import bothways as bw
from bothways.models import survival, survival_curve
from bothways.models.canvas import BLUE, ORANGE, canvas

story = Story(
    __doc__, data="a table with columns time, event (1, or 0 if censored) and camouflaged (0 or 1)"
)
rng, hidden = np.random.default_rng(5), np.arange(120) % 2
found = 40 * (rng.standard_exponential(120) / 0.5**hidden) ** (1 / 1.4)
prey = pd.DataFrame(
    {"time": np.minimum(found, 60), "event": (found < 60).astype(int), "camouflaged": hidden}
)
prey = story.table(
    prey,
    "120 simulated prey, watched for 60 hours. The true hazard ratio is 0.5 and the shape 1.4.",
)


def model(rows, **options):
    return survival(rows["time"], rows["event"], rows[["camouflaged"]], **options)


result = story.compare(model(prey))
figure, axes = canvas(size=(6.5, 3.6))
for level, colour, label in ((0, ORANGE, "conspicuous"), (1, BLUE, "camouflaged")):
    own = prey[prey["camouflaged"] == level]
    curve = survival_curve(result, np.linspace(0, prey["time"].max(), 100), {"camouflaged": level})
    stats.ecdf(stats.CensoredData.right_censored(own["time"], own["event"] == 0)).sf.plot(
        axes, color=colour, linewidth=0.8
    )
    axes.plot(curve["mle"], ["--", "-"][level], color=colour, label=label)
    axes.fill_between(
        curve.index, curve["post_lower"], curve["post_upper"], color=colour, alpha=0.2
    )
axes.set(xlabel="time", ylabel="share surviving", xlim=(0, prey["time"].max()))
axes.legend(frameon=False)
story.tell(
    "The hazard ratio",
    """The steps are Kaplan-Meier's, the curves the Weibull MLE, and the bands 95% credible. The
    p-value measures surprise if camouflage did nothing. The Bayes factor is milder, as it weighs that
    against every effect that the prior allows.""",
    result.test(log_hazard_ratio=0),
    figure=figure,
)

fits = {
    "Weibull": result.mle,
    "exponential": bw.mle(model(prey, distribution="exponential")),
    "survivors dropped (wrong)": bw.mle(model(prey[prey["event"] == 1])),
}
ratios = {
    name: fit.summary("hazard_ratio").iloc[0][["mle", "mle_lower", "mle_upper"]]
    for name, fit in fits.items()
}
story.tell(
    "The survivors are the evidence",
    """Prey never found are those that camouflage served best. Dropping them pulls the hazard ratio
    towards 1. A constant hazard is the Weibull with shape 1:""",
    bw.lrt(fits["exponential"], fits["Weibull"]),
    table=pd.DataFrame(ratios).T.astype(float),
)
story.finish(result)
