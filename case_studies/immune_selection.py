"""Selection in an immune repertoire.

P(sequence) = P0(sequence) exp(s . f(sequence)) / Z, from one motif to the full model.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from story import Story

import bothways as bw
from bothways.models import repertoire
from bothways.models.canvas import GREY, canvas

story = Story(
    __doc__,
    data="a repertoire in any format that repertoire.read takes",
    background={"type": Path, "metavar": "FILE", "help": "the background for your own data"},
    locus={"help": "such as TRB, if the files hold several"},
)
SECOND_CYSTEINE, RARE = "^C.*C", "C.C.*W"
MOTIFS = [SECOND_CYSTEINE, "GG", "[KR].*[KR]", "^.{17,}$"]


def true_log_q(table):
    junctions = table["junction_aa"].str
    return (
        -2.5 * (junctions.count("C") - 1)
        - 0.4 * junctions.count("[KR]")
        - 0.06 * (junctions.len() - 13) ** 2
        - 0.4 * ~junctions.contains("G")
        - 20 * (junctions[5] == "P")
    )


options = story.options
if options.data:
    if not options.background:
        raise bw.BothwaysError("Your own --data needs its --background.")
    data, background = (
        repertoire.read(path, options.locus) for path in (options.data, options.background)
    )
    story.tell(
        "The data",
        f"Data: {repertoire.account(data)}",
        f"Background: {repertoire.account(background)}",
    )
else:
    data, background = (
        repertoire.simulate(10_000, true_log_q, random_seed=1),
        repertoire.simulate(30_000, random_seed=2),
    )
    story.tell(
        "The data",
        """10,000 simulated T-cell receptor sequences, against 30,000 from before selection. The
        simulated selection removes extra cysteines, basic residues and unusual lengths, favours glycine,
        and allows no proline at position 6.""",
    )


def shares(table, motifs):
    return pd.DataFrame(
        {motif: table["junction_aa"].str.contains(motif) for motif in motifs}
    ).astype(float)


p, q = (shares(table, [SECOND_CYSTEINE]).mean().item() for table in (data, background))
one = bw.mle(repertoire.model(data, background, motifs=[SECOND_CYSTEINE]))
story.tell(
    "One feature",
    f"""A second cysteine is in {p:.2%} of the data and {q:.2%} of the background. The log of the
    ratio of those odds is {np.log(p / (1 - p) * (1 - q) / q):.5f}, and that is the MLE:
    s = {one.estimate["s"].item():.5f} ± {one.se["s"].item():.3f}.""",
)

means, before = {"data": shares(data, MOTIFS).mean()}, shares(background, MOTIFS)
for form in ("tilt", "logistic"):
    factors = np.exp(
        before
        @ bw.mle(repertoire.model(data, background, motifs=MOTIFS, form=form)).estimate["s"].values
    )
    means[f"{form} fit"] = factors @ before / factors.sum()
story.tell(
    "Maximum likelihood is maximum entropy",
    """The fit is the least change to the background that gives each feature its mean in the data.
    The tilt form, which takes the background as exact, matches those means exactly. The logistic
    form matches them nearly, and its errors allow for the background being a sample too.""",
    table=pd.DataFrame({"background": before.mean(), **means}),
)

result = story.compare(repertoire.model(data, background, motifs=[*MOTIFS, RARE]))
rare = result.summary().loc[f"s[{RARE}]"]
story.tell(
    "A rare motif",
    f"""{RARE} is in {shares(data, [RARE]).sum().item():.0f} sequences of the data and
    {shares(background, [RARE]).sum().item():.0f} of the background. Its MLE is {rare["mle"]:.2f}. The
    posterior mean is {rare["mean"]:.2f} ± {rare["sd"]:.2f}: {rare["reading"]}.""",
    figure=bw.plot_belief(result, [f"s[{SECOND_CYSTEINE}]", f"s[{RARE}]"]),
)

selection = repertoire.fit(data, background, random_seed=options.seed)
story.tell("The full model", *selection.headline(), figure=repertoire.plot_positions(selection))

full = selection.compare().summary()
table = selection.coefficients.assign(mle=full["mle"].to_numpy())
finite, error = np.isfinite(table["mle"]), full["se"].to_numpy()
figure, axes = canvas(size=(6, 4))
axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
for label, rows in (
    ("standard error below 0.3", error < 0.3),
    ("poorly measured", error >= 0.3),
):
    axes.plot(table["mle"][rows], table["mean"][rows], ".", markersize=4, label=label)
axes.set(xlabel="MLE of the log factor", ylabel="posterior mean")
axes.legend(frameon=False)
story.tell(
    "Where MLE and posterior part",
    f"""Of {len(table)} coefficients, {np.sum(~finite)} have no finite MLE. Of the rest, the well-measured
    agree with the posterior ({selection.method}), and the prior pulls the others towards 0.""",
    figure=figure,
)
story.tell(
    "Features seen on one side only",
    """For these the likelihood rises for ever, so the MLE is infinite however few times they were
    seen. The posterior tells a feature missing by chance from one that selection removes.""",
    table=selection.one_sided.nsmallest(5, "upper").drop(columns="posterior"),
    figure=repertoire.plot_one_sided(selection),
)
story.finish(result)
