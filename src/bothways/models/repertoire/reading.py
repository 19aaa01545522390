"""Read the tables that repertoire pipelines write."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from bothways.errors import BothwaysError, listed, require_choice
from bothways.models.inputs import refuse_rows
from bothways.models.repertoire.genes import MISSING, genes_in, is_known
from bothways.models.tables import (
    FilePath,
    as_numbers,
    fields,
    find_header,
    first_lines,
    parse_table,
    plain,
    read_text,
)

# In order of preference: AIRR, Adaptive, MiXCR, 10x, VDJtools, tcrdist.
_CALLS = [
    "{}_call",
    "{}_gene",
    "{}GeneName",
    "all{}HitsWithScore",
    "all{}Hits",
    "best{}Gene",
    "best{}Hit",
    "{}",
    "{}_b_gene",
]
_TIES = ["{}_ties", "{}_gene_ties", "{}GeneNameTies"]
_COLUMNS = {
    "junction_aa": [
        "junction_aa", "amino_acid", "aaSeqCDR3", "aaSeqImputedCDR3", "cdr3aa", "cdr3_b_aa", "cdr3",
    ],
    "junction": ["junction", "rearrangement", "nucleotide", "nSeqCDR3", "nSeqImputedCDR3", "cdr3nt"],
    **{f"{gene}_call": [name.format(gene) for name in _CALLS] for gene in "vj"},
    **{f"{gene}_ties": [name.format(gene) for name in _TIES] for gene in "vj"},
    "count": [
        "duplicate_count", "templates", "count (templates/reads)", "count (templates)",
        "uniqueMoleculeCount", "cloneCount", "readCount", "count",
    ],
    "productive": ["productive", "frame_type", "sequenceStatus"],
    "is_cell": ["is_cell"],
    "high_confidence": ["high_confidence"],
    "cell": ["barcode", "cell_id"],
}  # fmt: skip
_YES = {"t", "true", "1", "1.0", "y", "yes", "in", "productive"}
_NO = {"f", "false", "0", "0.0", "n", "no", "out", "stop", "none", "unproductive"}
_JUNCTION = "C[ACDEFGHIKLMNPQRSTVWY]*[FVW]"
LONGEST_JUNCTION = 60


def _aliases(columns: Mapping[str, str] | None) -> dict[str, list[str]]:
    for key in columns or {}:
        require_choice("A key of columns", key, _COLUMNS)
    return _COLUMNS | {key: [name] for key, name in (columns or {}).items()}


def _cleaned(cell: object) -> str:
    return cell.strip() if isinstance(cell, str) else "" if pd.isna(cell) else str(cell)


def standard_columns(table: pd.DataFrame, columns: Mapping[str, str] | None = None) -> pd.DataFrame:
    """The columns that are recognised, as text, under their AIRR names."""
    present, found = {plain(name): name for name in reversed(table.columns)}, {}
    for key, aliases in _aliases(columns).items():
        if names := [present[plain(alias)] for alias in aliases if plain(alias) in present]:
            cells = table[names[0]]
            mostly_distinct = key.startswith("junction") or key == "cell"
            found[key] = (
                pd.Series(list(map(_cleaned, cells.tolist())), cells.index, str)
                if mostly_distinct
                else by_value(cells, _cleaned)
            )
        elif key in (columns or {}):
            raise BothwaysError(
                f"There is no column {aliases[0]!r}, which columns= gives for {key}."
            )
    return pd.DataFrame(found, index=table.index)


def by_value(cells: pd.Series, function: Callable[[str], Any]) -> pd.Series:
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return pd.Series(pd.Index([function(cell) for cell in distinct]).take(codes), cells.index)


def is_blank(cells: pd.Series) -> pd.Series:
    return by_value(cells, lambda cell: cell.casefold() in MISSING).astype(bool)


def _without_header(text: str, path: FilePath) -> pd.DataFrame:
    """SONIA's old format: the junction, one or more V genes, then J."""
    start = re.compile(rf"\W*{_JUNCTION}\W*?([;,\t ])\W*(TC?R|IG)", re.IGNORECASE)
    found = [
        (k, match[1]) for k, line in enumerate(first_lines(text)) if (match := start.match(line))
    ]
    if not found:
        raise BothwaysError(
            f"{path} has no column of amino-acid junctions, such as "
            f"{listed(_COLUMNS['junction_aa'], 3)}. "
            "Name yours with columns={'junction_aa': ..., 'v_call': ..., 'j_call': ...}."
        )
    (first, separator), rows = found[0], {}
    for number, line in enumerate(text.split("\n")[first:], first + 1):
        if cells := [cell for cell in fields(line, separator) if cell.strip()]:
            rows[number] = cells[0], ",".join(cells[1:-1]), cells[-1] if len(cells) > 2 else ""
    return pd.DataFrame(
        rows.values(), pd.Index(rows, name="line"), ["junction_aa", "v_call", "j_call"]
    )


def _load(path: FilePath, columns: Mapping[str, str] | None) -> pd.DataFrame:
    text, aliases = read_text(path), _aliases(columns)
    names = [name for group in aliases.values() for name in group]
    header = find_header(text, names) if find_header(text, aliases["junction_aa"]) else None
    return parse_table(text, header, path, names) if header else _without_header(text, path)


def call_genes(table: pd.DataFrame, species: str, rescue: bool) -> pd.DataFrame:
    """Each call as one IMGT gene, with all the genes that were tied beside it."""
    for gene in [gene for gene in "vj" if f"{gene}_call" in table]:
        calls, ties = table[f"{gene}_call"], table.get(f"{gene}_ties")
        if rescue and ties is not None:
            calls = calls.where(is_blank(ties), ties)
        every = by_value(calls, lambda cell: ",".join(genes_in(cell, species)))
        table[f"{gene}_call"] = by_value(every, lambda cell: cell.partition(",")[0])
        table[f"{gene}_ties"] = by_value(every, lambda cell: cell * ("," in cell))
    return table


def _counts(table: pd.DataFrame) -> pd.Series:
    """Clone sizes: cells where each row is one, and NaN where the file gives none."""
    if "count" not in table or ("cell" in table and (table["cell"] != "").all()):
        return pd.Series(1.0, table.index)
    cells = table["count"].str.replace(r"(?<=\d),(?=\d{3}(?!\d))", "", regex=True)
    counts = as_numbers(cells).astype(float)
    pointed = cells.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}").astype(bool)
    refuse_rows(
        pointed & (counts % 1 > 0), cells, "A point in a count may mark thousands, so remove it"
    )
    refuse_rows(
        ~counts.between(0, 1e15) & ~is_blank(cells),
        table["count"],
        "Counts must be numbers that are not negative",
    )
    return counts


def _loci(table: pd.DataFrame, locus: str | Sequence[str] | None) -> pd.Series:
    """Which rows to keep. J genes give the locus, as TRA and TRD share V genes."""
    loci = by_value(table["j_call"], lambda gene: gene[:3])
    found = listed(f"{name} ({count} rows)" for name, count in loci.value_counts().items())
    if locus is None and loci.nunique() > 1:
        raise BothwaysError(f"The table mixes loci: {found}. Choose one with locus=.")
    wanted = [
        name.upper().replace("TCR", "TR")
        for name in ([locus] if isinstance(locus, str) else locus or ())
    ]
    if wanted and len(loci) and not loci.isin(wanted).any():
        raise BothwaysError(f"The table has no rows of {listed(wanted)}; it has {found}.")
    return loci.isin(wanted) | (locus is None)


def read(
    path: FilePath | pd.DataFrame,
    locus: str | Sequence[str] | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    species: str = "homosapiens",
    rescue_ties: bool = True,
) -> pd.DataFrame:
    """The productive, unique rearrangements in an AIRR, Adaptive, MiXCR, 10x, VDJtools or SONIA table.

    Parameters
    ----------
    path
        A file, gzipped or not, or a DataFrame with any of those formats' columns.
    locus
        Such as ``"TRB"``. Needed if the table holds several.
    columns
        For any other table, its names for ``junction_aa``, ``v_call``, ``j_call``, and optionally
        ``junction`` (nucleotides), ``count`` and ``productive``.
    species
        ``"homosapiens"`` or ``"musmusculus"``, for gene names.
    rescue_ties
        Whether to keep Adaptive's rows whose gene is unresolved but has listed ties.

    Returns
    -------
    DataFrame
        ``junction_aa``, ``v_call``, ``j_call``, ``count``, ``v_ties``, ``j_ties``, and ``junction``
        if there is one. ``attrs["dropped"]`` counts the other rows by reason; see :func:`account`.
    """
    require_choice("species", species, ["homosapiens", "musmusculus"])
    source = "The table" if isinstance(path, pd.DataFrame) else path
    table = standard_columns(
        path if isinstance(path, pd.DataFrame) else _load(path, columns), columns
    )
    if missing := [key for key in ("junction_aa", "v_call", "j_call") if key not in table]:
        raise BothwaysError(f"{source} has no column for {listed(missing)}. Name it with columns=.")
    n_rows, dropped = len(table), {}

    def keep(rows: pd.Series, reason: str) -> None:
        nonlocal table
        if count := int((~rows.astype(bool)).sum()):
            dropped[reason], table = count, table[rows.astype(bool)].copy()

    for flag, reason in {
        "productive": "not productive",
        "is_cell": "not a cell",
        "high_confidence": "low confidence",
    }.items():
        if flag in table:
            words = table[flag].str.casefold()
            refuse_rows(
                ~words.isin(_YES | _NO | MISSING), table[flag], f"'{flag}' must be true or false"
            )
            keep(~words.isin(_NO), reason)
    table["junction_aa"] = table["junction_aa"].str.upper()
    keep(
        table["junction_aa"].str.fullmatch(_JUNCTION),
        "junction is not amino acids from C to F, V or W",
    )
    keep(
        table["junction_aa"].str.len() <= LONGEST_JUNCTION,
        f"junction is over {LONGEST_JUNCTION} residues",
    )
    table = call_genes(table, species, rescue_ties)
    keep((table["v_call"] != "") & (table["j_call"] != ""), "V or J gene is unresolved")
    keep(_loci(table, locus), "another locus")
    table["count"] = _counts(table)
    if "junction" in table:
        table["junction"] = table["junction"].str.upper()
        # Without nucleotides, equal rows may be different rearrangements.
        known, key = (
            table["junction"].str.fullmatch("[ACGTUN]{6,}").astype(bool),
            ["junction", "junction_aa", "v_call", "j_call"],
        )
        table["count"] = table["count"].mask(
            known, table.groupby(key)["count"].transform("sum", min_count=1)
        )
        keep(~(known & table.duplicated(key)), "repeat of a rearrangement (counts added)")
    shown = ["junction_aa", "v_call", "j_call", "count", "v_ties", "j_ties", "junction"]
    table = table[[name for name in shown if name in table]].reset_index(drop=True)
    usage = pd.concat([table["v_call"], table["j_call"]]).value_counts()
    unmatched = {gene: int(count) for gene, count in usage.items() if not is_known(gene, species)}
    table.attrs = {
        "rows": n_rows,
        "dropped": dropped,
        "unmatched_genes": unmatched,
        "species": species,
    }
    if table.empty:
        raise BothwaysError(f"{source} has no usable rows. {account(table)}")
    return table


def account(table: pd.DataFrame) -> str:
    """What :func:`read` did with every row, in words."""
    facts = table.attrs
    text = f"Kept {len(table)} of {facts.get('rows', len(table))} rows."
    if dropped := facts.get("dropped"):
        text += f" Dropped: {'; '.join(f'{count} {reason}' for reason, count in dropped.items())}."
    if unmatched := facts.get("unmatched_genes"):
        genes = listed((f"{gene} ({count} rows)" for gene, count in unmatched.items()), 30)
        text += f" Not IMGT names for {facts['species']}, and kept as written: {genes}."
    return text
