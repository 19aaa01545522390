"""Read text files and tables as people really save them."""

import csv
import io
import os
import re
import zlib
from collections.abc import Collection, Iterable
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path

import charset_normalizer
import pandas as pd
from xopen import xopen

from bothways.arrays import Array
from bothways.errors import BothwaysError, listed

type FilePath = str | os.PathLike[str]

MOST_BYTES = 2**32
"""The largest file that is read, once unpacked."""
_SEPARATORS = "\t;,| "
_MOST_LINES_ABOVE_HEADER = 100
_TRUTHS = {"true": 1, "yes": 1, "false": 0, "no": 0}


def read_text(path: FilePath) -> str:
    """The text of a file, compressed or not, with plain line ends."""
    try:
        with xopen(Path(path).expanduser(), "rb", threads=0) as stream:
            content = b"".join(
                islice(iter(lambda: stream.read(2**24), b""), MOST_BYTES // 2**24 + 1)
            )
    except (OSError, EOFError, zlib.error) as error:
        raise BothwaysError(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or error}."
        ) from error
    if len(content) > MOST_BYTES:
        raise BothwaysError(
            f"{path} holds more than {MOST_BYTES >> 30} GB. Keep only the columns needed."
        )
    text = charset_normalizer.from_bytes(content).best()
    if text is None:
        raise BothwaysError(f"{path} is not a text file. Save it as text, or as CSV.")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def first_lines(text: str) -> list[str]:
    return [
        line.rstrip("\n")
        for line in islice(io.StringIO(text[:2_000_000]), _MOST_LINES_ABOVE_HEADER)
    ]


def plain(name: object) -> str:
    """A column's name without the case, spaces and punctuation in which spellings differ."""
    return re.sub(r"[\W_]", "", str(name)).casefold()


def fields(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])


def find_header(text: str, names: Collection[str]) -> tuple[int, str] | None:
    """The number of the line that holds the most of these names, and its separator."""
    wanted, best = set(map(plain, names)), (0, 0, 0, "")
    for number, line in enumerate(first_lines(text)):
        for rank, separator in enumerate(_SEPARATORS):
            # A title may mention a column, but only among other words.
            cells = fields(line[:100_000], separator)
            found = len(wanted.intersection(map(plain, cells)))
            best = max(
                best,
                (found, -rank if separator == " " else 0, -number, separator),
                key=lambda b: b[:3],
            )
    return (-best[2], best[3]) if best[0] else None


def parse_table(
    text: str, header: tuple[int, str], source: object, keep: Collection[str] | None = None
) -> pd.DataFrame:
    """Every cell as text, indexed by line number, without empty rows or repeated headers."""
    number, separator = header
    names = [name.strip() for name in fields(first_lines(text)[number], separator)]
    kept = None if keep is None else set(map(plain, keep))
    used = [k for k, name in enumerate(names) if name and (kept is None or plain(name) in kept)]
    if len({names[k] for k in used}) < len(used):
        raise BothwaysError(f"{source}, line {number + 1}: two columns have the same name.")
    body = text.split("\n", number + 1)[number + 1 :]
    try:
        table = pd.read_csv(
            io.BytesIO(f"{separator.join(map(str, range(len(names))))}\n{''.join(body)}".encode()),
            sep=r"\s+" if separator == " " else separator,
            usecols=None if kept is None else used,
            index_col=False if kept is not None else None,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except ValueError as error:
        raise BothwaysError(
            f"{source} is not a table that starts at line {number + 1}: {error}"
        ) from error
    if not isinstance(table.index, pd.RangeIndex):
        raise BothwaysError(
            f"{source}, line {number + 2} has more cells than the header has names."
        )
    table = table[list(map(str, used))].fillna("").apply(lambda cells: cells.str.strip())
    table.columns, table.index = (
        [names[k] for k in used],
        pd.RangeIndex(len(table), name="line") + number + 2,
    )
    return table[(table != "").any(axis=1) & (table != table.columns).any(axis=1)]


def as_numbers(cells: pd.Series) -> pd.Series:
    """Text as numbers, NaN where it is none. A decimal comma counts, unless it could mark thousands."""
    cells = cells.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
    cells = cells.str.replace(r"(?<=\d)[' ](?=\d{3}(?!\d))", "", regex=True)
    # One cell with both marks shows which of them is for thousands.
    for pattern, thousands in ((r"\d,\d{3}\.\d", ","), (r"\d\.\d{3},\d", ".")):
        if cells.str.contains(pattern).any():
            cells = cells.str.replace(thousands, "", regex=False).str.replace(",", ".")
    commas = cells[cells.str.contains(",", regex=False)]
    if not commas.str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?").all():
        cells = cells.str.replace(",", ".")
    return pd.to_numeric(cells, errors="coerce")


def read_grid(path: FilePath) -> Array:
    """Rows of counts with no header, such as a sinogram. Lines of text above them are skipped."""
    lines = enumerate(read_text(path).split("\n"), 1)
    rows = [(number, cells) for number, line in lines if (cells := re.findall(r'[^\s,;"]+', line))]
    rows = list(
        dropwhile(lambda row: 2 * sum(cell[0].isdigit() for cell in row[1]) <= len(row[1]), rows)
    )
    if not rows:
        raise BothwaysError(f"{path} has no rows of counts.")
    cells = pd.DataFrame(dict(rows).values(), list(dict(rows)))
    # The point in 1.000 may mark thousands.
    counts = cells.replace(r"^\d{1,3}\.\d{3}$", "?", regex=True).apply(
        pd.to_numeric, errors="coerce"
    )
    if (broken := counts.index[~(counts % 1 == 0).all(axis=1)]).size:
        raise BothwaysError(
            f"{path} must hold rows of one length, of whole numbers with no marks for thousands; "
            f"see line {listed(broken, 3)}."
        )
    return counts.to_numpy(float)


def _typed(cells: pd.Series) -> pd.Series:
    """Numbers if every cell is a number, a truth value or empty; otherwise text."""
    words = cells.str.casefold()
    empty = words.isin(["", "na", "n/a", "nan", "null"])
    for convert in (
        partial(pd.to_numeric, errors="coerce"),
        lambda own: own.map(_TRUTHS),
        as_numbers,
    ):
        # Most columns of text fail on their first few cells.
        if all(convert(own).notna().all() for own in (words[~empty][:100], words[~empty])):
            return convert(words.mask(empty, "nan"))
    return cells.mask(empty)


def read_table(path: FilePath, columns: Iterable[str]) -> pd.DataFrame:
    """A delimited file that has these columns, in any letter case and below any title.

    Columns of numbers become numeric, and empty cells NaN. The index holds line numbers, so that
    a model's error about a row points into the file.
    """
    text, wanted = read_text(path), {plain(name): name for name in columns}
    header = find_header(text, wanted)
    if header is None:
        raise BothwaysError(f"{path} has no header that names {listed(wanted.values())}.")
    table = parse_table(text, header, path).rename(
        columns=lambda name: wanted.get(plain(name), name)
    )
    if missing := [name for name in wanted.values() if list(table).count(name) != 1]:
        raise BothwaysError(
            f"{path} needs one column called {listed(missing)}; it has {listed(table, 20)}."
        )
    return table.apply(_typed) if len(table) else table
