"""The sections of a report on selection."""

import bothways as bw
from bothways.models.repertoire import figures
from bothways.models.repertoire.selection import Selection

_STRONGEST_SHOWN = 30


def sections(selection: Selection) -> list[bw.Section]:
    """Tables and pictures of a fit, for ``Comparison.report(sections=...)``."""
    kinds, table = selection.features.kinds, selection.coefficients.drop(columns="posterior")
    strongest = table.loc[(table["mean"] / table["sd"]).abs().nlargest(_STRONGEST_SHOWN).index]
    found = [bw.Section("Selection", selection.headline())]
    if "position" in kinds:
        text = "Red is favoured and blue disfavoured, against the background's average at that position."
        found.append(
            bw.Section("Amino acids by position", [text], figure=figures.plot_positions(selection))
        )
    if "length" in kinds:
        found.append(bw.Section("Lengths", figure=figures.plot_lengths(selection)))
    if selection.features.uses_genes:
        flagged = selection.genes[selection.genes["flag"] != ""]
        text = "A starred gene may reflect how genes were called, and not selection."
        found.append(
            bw.Section(
                "Genes", [text], flagged if len(flagged) else None, figures.plot_genes(selection)
            )
        )
    if len(selection.one_sided):
        text = "Seen a few times, such a feature keeps its prior; seen often, it is surely strong."
        found.append(
            bw.Section(
                "Features with no finite MLE", [text], figure=figures.plot_one_sided(selection)
            )
        )
    text = f"Log selection factors with 95% intervals ({selection.method})."
    return [*found, bw.Section("The clearest coefficients", [text], strongest)]
