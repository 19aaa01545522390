"""A Gaussian mixture: hidden groups, EM, and how many there are."""

import numpy as np
import pandas as pd
from story import Story

import bothways as bw
from bothways.models import mixture
from bothways.models.canvas import BLACK, canvas, text

story = Story(
    __doc__,
    data="a table of numbers",
    columns={"nargs": "+", "default": ["eruption", "wait"], "help": "the columns to use"},
)
rng = np.random.default_rng(7)
groups = [
    rng.multivariate_normal([2.2, 56], [[0.12, 0.6], [0.6, 36]], 90),
    rng.multivariate_normal([4.1, 78], [[0.25, 1.2], [1.2, 40]], 160),
]
origin = "250 simulated eruptions of a geyser, from two groups with weights 0.36 and 0.64."
data = story.table(
    pd.DataFrame(np.vstack(groups), columns=["eruption", "wait"]), origin, story.options.columns
)
data = data[story.options.columns]

choice = mixture.choose(data, range(1, 5))
preferred = int(choice["best"].idxmax())
count = max(preferred, 2)
story.tell(
    "How many groups?",
    """The likelihood always rises with another component, and has spikes where one shrinks onto a few
    points. Each row is the best proper maximum found, and BIC charges for the extra parameters.""",
    f"BIC prefers {preferred}. What follows uses {count}.",
    table=choice,
)

model = mixture.model(data, count)
result = story.compare(model)
lopsided = np.append(np.full(count - 1, 0.02), 1 - 0.02 * (count - 1))
path = bw.iterate(model, steps=12, initvals={"weight": lopsided})
shares = mixture.responsibilities(result.mle.estimate, data)
figure, (points, climb) = canvas(1, 2, (4.8, 3.6))
height = data.iloc[:, 1] if data.shape[1] > 1 else shares[0]
dots = points.scatter(data.iloc[:, 0], height, 12, shares[0], cmap="cividis")
points.set(
    xlabel=text(data.columns[0]),
    ylabel=text(height.name) if data.shape[1] > 1 else "responsibility",
)
figure.colorbar(dots, label="responsibility of component 0")
climb.plot(path["loglik"], "o-", markersize=3, label="EM")
climb.axhline(result.mle.loglik, color=BLACK, linestyle=":", label="maximum")
climb.set(xlabel="step", ylabel="log-likelihood")
climb.legend(frameon=False)
story.tell(
    "EM and responsibilities",
    """Each EM step shares every point among the components, then refits each to its share. The
    likelihood never falls. Swapping labels changes nothing, so components are ordered by their first
    mean, in the MLE and in every draw alike. The posterior's spreads are a little larger than the
    MLE's, which fits the sample too snugly.""",
    figure=figure,
)
story.finish(result)
