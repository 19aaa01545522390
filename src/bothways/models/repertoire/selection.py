"""Fit the selection model, and use the fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from scipy import sparse

import bothways as bw
from bothways.arrays import Array, Seed
from bothways.display import as_html, as_text
from bothways.errors import BothwaysError, listed, require_probability
from bothways.models.priors import Priors
from bothways.models.repertoire.declare import Form, chosen_form, declare, encode
from bothways.models.repertoire.description import describe, gene_usage
from bothways.models.repertoire.features import Features, Own, sequences
from bothways.models.repertoire.generation import pgen
from bothways.models.tables import FilePath

_ROWS_AT_ONCE = 2000


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """A fitted selection model. Q is how many times likelier selection makes a sequence."""

    features: Features
    marginals: pd.DataFrame
    """For each feature: its rows, and its mean in the ``data``, ``before`` selection and ``after``."""
    genes: pd.DataFrame
    """Rows for each gene, with a ``flag`` on those that may be artefacts of the pipeline."""
    figures: dict[str, float]
    draws: Array
    """Posterior draws of the intercept and the raw coefficients."""
    gauged: Array
    """The same draws of the coefficients, in the gauge."""
    method: str
    """How the posterior was found."""
    diagnostics: str
    n_troubles: int
    model: pm.Model | None = None
    """None in a fit that was loaded from a file."""
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def divergence(self) -> float:
        """Of the data from the background, in bits: on resolvable genes, less the fit's optimism."""
        return self.figures["divergence"]

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        return self.summary()

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Each log selection factor with its credible interval, and whether it can have an MLE."""
        require_probability("ci_prob", ci_prob)
        lower, upper = np.quantile(self.gauged, [0.5 - ci_prob / 2, 0.5 + ci_prob / 2], axis=0)
        table = self.marginals[["n_data", "n_background"]]
        absent = (table == 0).to_numpy().T
        sides = {
            "neither": absent[0] & absent[1],
            "background only": absent[0],
            "data only": absent[1],
        }
        posterior = {
            "mean": self.gauged.mean(axis=0),
            "sd": self.gauged.std(axis=0),
            "lower": lower,
            "upper": upper,
        }
        seen_in = np.select(list(sides.values()), list(sides), "both")
        return (
            pd.DataFrame(posterior, table.index)
            .join(table)
            .assign(seen_in=seen_in, posterior=self.method)
        )

    @property
    def one_sided(self) -> pd.DataFrame:
        """The features seen on one side only. Their MLE is infinite; the prior gives them a value."""
        return self.coefficients[self.coefficients["seen_in"].str.endswith("only")]

    def _encoded(self, table: Any) -> tuple[sparse.csr_array, sparse.csr_array]:
        """A table's features: those that were fitted, in the fit's order, and those never seen."""
        labels, design = self.features.encode(sequences(table, "table", self.features.uses_genes))
        places = self.marginals.index.get_indexer(labels)
        known = np.flatnonzero(places >= 0)
        order = sparse.csr_array(
            (np.ones(len(known)), (known, places[known])), (len(labels), len(self.marginals))
        )
        return design @ order, design[:, np.flatnonzero(places < 0)]

    def log_q(self, table: Any) -> Array:
        """The posterior mean of log Q for each row, with Q averaging one over the background.

        A feature that the fit never saw adds nothing.
        """
        mean = self.draws.mean(axis=0)
        return self._encoded(table)[0] @ mean[1:] + mean[0] - self.figures["log_z"]

    def log_q_interval(
        self, table: Any, ci_prob: float = 0.95, *, centred: bool = False
    ) -> pd.DataFrame:
        """log Q with its credible interval; ``centred`` takes it about the table's own mean."""
        require_probability("ci_prob", ci_prob)
        (design, unseen), draws = self._encoded(table), np.ascontiguousarray(self.draws[:, 1:].T)
        offset = (
            -design.mean(axis=0) @ draws if centred else self.draws[:, 0] - self.figures["log_z"]
        )
        # All that is known of an unseen feature is how much the others vary.
        spread = np.sqrt(np.mean(draws**2))
        strangers = spread * np.random.default_rng(0).normal(size=(unseen.shape[1], draws.shape[1]))
        parts = []
        for start in range(0, design.shape[0], _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            values = design[rows] @ draws + offset
            ends = np.quantile(
                values + unseen[rows] @ strangers, [0.5 - ci_prob / 2, 0.5 + ci_prob / 2], axis=1
            )
            parts.append(np.column_stack([values.mean(axis=1), *ends]))
        found = pd.DataFrame(
            np.vstack(parts),
            table.index if isinstance(table, pd.DataFrame) else None,
            ["log_q", "lower", "upper"],
        )
        found.attrs = {"posterior": self.method, "ci_prob": ci_prob}
        return found

    def ppost(self, table: Any, locus: str = "TRB", *, species: str = "homosapiens") -> Array:
        """Pgen times Q. It is right only if the background came from :func:`generate`."""
        return pgen(table, locus, species=species, productive=True) * np.exp(self.log_q(table))

    def compare(self, **options: Any) -> bw.Comparison:
        """The MLE beside the posterior. Options are those of :func:`bothways.compare`."""
        if self.model is None:
            raise BothwaysError(
                "A saved fit does not hold the sequences. Run repertoire.fit again."
            )
        return bw.compare(self.model, **(self.options | options))

    def save(self, path: FilePath) -> None:
        """Write one netCDF file, for :func:`load`."""
        from bothways.models.repertoire.storage import save

        save(self, path)

    def headline(self) -> list[str]:
        figures, flagged = self.figures, self.genes[self.genes["flag"] != ""]
        sentences = [
            f"Selection in {figures['n_data']:.0f} sequences against a background of "
            f"{figures['n_background']:.0f} (effective size {figures['background_ess']:.0f}), with "
            f"{len(self.marginals)} features.",
            f"Divergence from the background: {self.divergence:.3f} bits.",
            f"Posterior: {self.method}. {self.diagnostics}",
        ]
        if flagged["flag"].str.startswith("absent").any():
            sentences[1] += (
                " That leaves out the genes that one side lacks, which a pipeline may fail to "
                f"resolve; with them it is {figures['divergence_all_genes']:.3f}."
            )
        if self.divergence == 0:
            sentences[1] += (
                " The fit predicts new sequences no better than the background does: selection is "
                "weak, or there are too few sequences for so many features."
            )
        for flag, rows in flagged.groupby("flag"):
            genes = (
                f"{gene} ({row['data']} rows against {row['background']})"
                for gene, row in rows.iterrows()
            )
            sentences.append(f"Genes {flag}: {listed(genes, 20)}.")
        if len(self.one_sided):
            sentences.append(
                f"{len(self.one_sided)} features are seen on one side only, so have no finite MLE: "
                f"{listed(self.one_sided.index, 4)}."
            )
        return sentences

    def __repr__(self) -> str:
        return as_text(self.headline(), self.coefficients.drop(columns="posterior"))

    def _repr_html_(self) -> str:
        return as_html(self.headline(), self.coefficients.drop(columns="posterior"))


def fit(
    data: Any,
    background: Any,
    *,
    features: Sequence[str] | None = None,
    motifs: Sequence[str] = (),
    own_features: Own | None = None,
    form: Form | None = None,
    probabilities: Any = None,
    priors: Priors = None,
    random_seed: Seed = 0,
    **options: Any,
) -> Selection:
    """The posterior of :func:`model`, whose arguments these are; the rest go to ``bw.posterior``.

    Up to 60 features get NUTS, and more the Laplace approximation unless ``sampler="nuts"``.
    """
    form = chosen_form(form, probabilities)
    encoded = encode(
        data, background, Features.chosen(features, motifs, own_features), probabilities
    )
    model = declare(encoded, form, priors)
    options = {"draws": 500, "random_seed": random_seed, "log_likelihood": False} | options
    tree = bw.posterior(model, **options)
    posterior: xr.Dataset = tree["posterior"].to_dataset()
    intercept, raw, gauged = (
        posterior[name].values.reshape(posterior["intercept"].size, -1)
        for name in ("intercept", "s_raw" if "s_raw" in posterior else "s", "s")
    )
    facts = [tree.attrs[key] for key in ("sampler", "diagnostics", "n_troubles")]
    del tree, posterior
    draws, usage = np.hstack([intercept, raw]), gene_usage(encoded)
    figures, marginals = describe(encoded, draws, usage, sampled=form == "logistic")
    del options["log_likelihood"]
    return Selection(
        encoded.features, marginals, usage, figures, draws, gauged, *facts, model, options
    )  # type: ignore[call-arg]
