"""Bird songs: a multinomial, and a song never heard."""

import numpy as np
import pandas as pd
from story import Story

from bothways.models import multinomial
from bothways.models.canvas import canvas, text

story = Story(__doc__, data="a table with columns song and count")
songs = {"song": ["trill", "whistle", "buzz", "warble", "rattle"], "count": [19, 11, 7, 3, 0]}
table = story.table(
    pd.DataFrame(songs), "Made-up counts of 40 songs from one bird, whose species has five types."
)

result = story.compare(multinomial(table.set_index("song")["count"]))
summary, places = result.summary(), np.arange(len(table))
figure, axes = canvas(size=(6.5, 3.4))
for shift, marker, label, (middle, lower, upper) in (
    (-0.1, "o", "MLE", ("mle", "mle_lower", "mle_upper")),
    (0.1, "s", "posterior mean", ("mean", "post_lower", "post_upper")),
):
    axes.errorbar(
        places + shift,
        summary[middle],
        [summary[middle] - summary[lower], summary[upper] - summary[middle]],
        fmt=marker,
        label=label,
    )
axes.set_xticks(places, map(text, table["song"]))
axes.set_ylabel("probability, with 95% interval")
axes.legend(frameon=False)
rarest = summary.loc[summary["mle"].idxmin()]
story.tell(
    "Unheard is not impossible",
    f"""The MLE of each probability is the share of songs heard, so for {rarest.name} it is
    {rarest["mle"]:.3g}. An MLE of 0 would bet everything against ever hearing that song, though the
    likelihood allows up to {rarest["mle_upper"]:.3f}. The posterior mean, {rarest["mean"]:.3f}, is
    Laplace's rule: add one to every count.""",
    figure=figure,
)
story.finish(result)
