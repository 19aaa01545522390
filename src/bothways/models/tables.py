"""Read text files and tables as people really save them."""

import csv
import io
import os
import re
import zlib
from collections.abc import Collection, Iterable
from itertools import islice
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
    cells = cells.str.replace("\N{MINUS SIGN}", "-")
    commas = cells[cells.str.contains(",", regex=False)]
    if not commas.str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?").all():
        cells = cells.str.replace(",", ".")
    return pd.to_numeric(cells, errors="coerce")


def read_grid(path: FilePath) -> Array:
    """A file that holds nothing but rows of numbers, such as a sinogram."""
    lines = enumerate(read_text(path).split("\n"), 1)
    rows = {number: cells for number, line in lines if (cells := re.findall(r'[^\s,;"]+', line))}
    numbers = pd.DataFrame(rows.values(), list(rows)).apply(pd.to_numeric, errors="coerce")
    if numbers.empty or (broken := numbers.index[numbers.isna().any(axis=1)]).size:
        where = f"; see line {listed(broken, 3)}" if len(numbers) else ""
        raise BothwaysError(f"{path} must hold rows of numbers, all of one length{where}.")
    return numbers.to_numpy(float)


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
    for name in table:
        empty, numbers = (
            table[name].str.fullmatch("|NA|N/A|NaN|null", case=False),
            as_numbers(table[name]),
        )
        truths = table[name].str.casefold().map(_TRUTHS)
        numbers = truths if (truths.notna() | empty).all() else numbers
        table[name] = numbers if (numbers.notna() | empty).all() else table[name].mask(empty)
    return table
