"""Draw a tree with each branch's support."""

import pandas as pd
from matplotlib.figure import Figure

from bothways.models.canvas import BLUE, canvas, text
from bothways.models.phylogeny.trees import Tree, as_clades, branch_name, splits


def draw_tree(tree: Tree, taxa: list[str], support: pd.DataFrame) -> Figure:
    (drawn, branches), beyond = as_clades(tree, taxa), splits(tree)
    drawn.ladderize()
    figure, axes = canvas(size=(8, 1.2 + 0.26 * len(taxa)))
    x, y = drawn.depths(), {leaf: float(k) for k, leaf in enumerate(drawn.get_terminals())}
    for clade in drawn.find_clades(order="postorder"):
        if not clade.clades:
            axes.annotate(
                text(clade.name),
                (x[clade], y[clade]),
                (4, 0),
                textcoords="offset points",
                va="center",
                fontsize=9,
            )
            continue
        y[clade] = (y[clade.clades[0]] + y[clade.clades[-1]]) / 2
        for child in clade.clades:
            axes.plot(
                [x[clade], x[clade], x[child]],
                [y[clade], y[child], y[child]],
                color="0.2",
                linewidth=1,
            )
        if clade in branches:
            row = support.loc[branch_name(beyond[branches[clade]], taxa)]
            label = f"{100 * row['bootstrap']:.0f} / {row['posterior']:.2f}"
            axes.annotate(
                label,
                (x[clade], y[clade]),
                (3, 0),
                textcoords="offset points",
                va="center",
                fontsize=7,
                color=BLUE,
            )
    axes.set(
        yticks=[],
        xlabel="substitutions per site",
        xlim=(None, 1.25 * max(x.values())),
        ylim=(len(taxa) - 0.5, -0.5),
    )
    axes.set_title("bootstrap % / posterior probability", fontsize=10, color=BLUE)
    axes.spines["left"].set_visible(False)
    return figure
