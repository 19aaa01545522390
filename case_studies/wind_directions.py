"""Wind directions: statistics on a circle."""

import numpy as np
import pandas as pd
from scipy import stats
from story import Story

from bothways.models import von_mises
from bothways.models.canvas import BLACK, ORANGE, canvas

story = Story(__doc__, data="a table with a column called degrees")
southerly = np.degrees(np.random.default_rng(2).vonmises(np.pi, 2.5, 40)).round()
origin = "40 simulated bearings of a southerly wind, written from -180 to 180 degrees."
degrees = story.table(pd.DataFrame({"degrees": southerly}), origin)["degrees"]

result = story.compare(von_mises(degrees, degrees=True))
mu, kappa = (result.summary().loc[name] for name in ("mu", "kappa"))
circle = np.linspace(-np.pi, np.pi, 361)
figure, axes = canvas(
    size=(6.6, 4),
    subplot_kw={"projection": "polar", "theta_direction": -1, "theta_offset": np.pi / 2},
)
axes.hist(
    np.angle(np.exp(1j * np.radians(degrees))), circle[::15], density=True, alpha=0.4, label="data"
)
density = stats.vonmises.pdf(circle, kappa["mle"], np.nan_to_num(mu["mle"]))
axes.plot(circle, density, color=BLACK, label="MLE")
arc = np.linspace(mu["post_lower"], mu["post_upper"])
axes.plot(
    arc,
    np.full(len(arc), 1.15 * density.max()),
    color=ORANGE,
    linewidth=4,
    label="95% credible\nmean direction",
)
axes.set_yticks([])
figure.legend(loc="outside right center", frameon=False)
story.tell(
    "The mean of angles",
    f"""The plain average of the bearings is {degrees.mean():.0f} degrees. The MLE adds them as arrows,
    and gives {np.degrees(mu["mle"]):.0f}. The posterior's draws are summarised on the circle too, so
    its interval, {np.degrees(mu["post_lower"]):.0f} to {np.degrees(mu["post_upper"]):.0f}, may run
    past 180 rather than split in two. The two answers agree on the direction, whose likelihood is
    symmetric, and differ a little on the concentration, whose likelihood is not.""",
    figure=figure,
)
story.finish(result)
