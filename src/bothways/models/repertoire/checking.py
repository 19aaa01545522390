"""Check the sequences that a user passes to a model."""

import os
import warnings
from typing import Any

import pandas as pd

from bothways.errors import BothwaysError, BothwaysWarning, listed
from bothways.models.inputs import as_series, refuse_rows
from bothways.models.repertoire.formats import AMINO_ACIDS, LONGEST_JUNCTION, standard_columns
from bothways.models.repertoire.genes import call_genes
from bothways.models.repertoire.reading import account, read

MOST_ROWS = 10_000_000


def sequences(source: Any, name: str, genes: bool) -> pd.DataFrame:
    """A file, a table or a list of junctions as a checked table. No row of a table is dropped."""
    if isinstance(source, str | os.PathLike):
        path, source = source, read(source)
        if source.attrs["dropped"] or source.attrs["unmatched_genes"]:
            warnings.warn(f"{path}: {account(source)}", BothwaysWarning, stacklevel=2)
    if not isinstance(source, pd.DataFrame):
        source = as_series(source, name).to_frame("junction_aa")
    if not 0 < len(source) <= MOST_ROWS:
        raise BothwaysError(f"'{name}' has {len(source)} rows; it needs from 1 to {MOST_ROWS}.")
    table = call_genes(standard_columns(source), source.attrs.get("species", "homosapiens"), True)
    needed = ["junction_aa", *(["v_call", "j_call"] if genes else [])]
    if missing := [column for column in needed if column not in table]:
        raise BothwaysError(
            f"'{name}' has no column {listed(missing)}; it has {listed(source, 20)}."
        )
    remedy = "(repertoire.read drops other rows, and counts them)"
    junctions = table["junction_aa"] = table["junction_aa"].str.upper()
    usable = junctions.str.fullmatch(f"[{AMINO_ACIDS}]{{1,{LONGEST_JUNCTION}}}").astype(bool)
    refuse_rows(
        ~usable,
        junctions,
        f"The junctions of '{name}' must be up to {LONGEST_JUNCTION} amino acids {remedy}",
    )
    for column in needed[1:]:
        refuse_rows(
            table[column] == "", table[column], f"Every row of '{name}' needs a {column} {remedy}"
        )
    kept = [
        column
        for column in ("junction_aa", "v_call", "j_call", "v_ties", "j_ties")
        if column in table
    ]
    return source.assign(**{column: table[column].array for column in kept})
