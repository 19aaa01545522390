"""Check a ready-made model's data, with errors that name the column and the row."""

from collections.abc import Callable, Sized
from typing import Any, Literal

import numpy as np
import pandas as pd

from bothways.arrays import Array
from bothways.errors import BothwaysError, listed

type Kind = Literal["finite", "positive", "non-negative", "count", "positive count", "binary"]

_KINDS: dict[str, tuple[str, Callable[[Array], Any]]] = {
    "finite": ("finite numbers", np.isfinite),
    "positive": ("positive numbers", lambda x: x > 0),
    "non-negative": ("numbers that are not negative", lambda x: x >= 0),
    "count": ("whole numbers that are not negative", lambda x: (x >= 0) & (x % 1 == 0)),
    "positive count": ("whole numbers from 1 up", lambda x: (x > 0) & (x % 1 == 0)),
    "binary": ("0 and 1, or False and True", lambda x: (x == 0) | (x == 1)),
}


def refuse_rows(bad: Any, cells: pd.Series, requirement: str) -> None:
    if np.any(bad):
        row = cells.index.name or "row"
        found = listed(
            (
                f"{row} {k} has {v!r}"
                for k, v in cells[np.asarray(bad)].iloc[:1000].astype(object).items()
            ),
            3,
        )
        raise BothwaysError(f"{requirement}; {found}.")


def as_series(values: Any, name: str) -> pd.Series:
    """One column, under its own name if it has one."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series):
        try:
            values = pd.Series(
                values
                if isinstance(values, dict | np.ndarray)
                else list(values)
                if np.iterable(values)
                else [values]
            )
        except ValueError:
            raise BothwaysError(
                f"'{name}' must be one column; its shape is {np.shape(values)}."
            ) from None
    if values.empty:
        raise BothwaysError(f"'{values.name or name}' is empty.")
    return values if isinstance(values.name, str) else values.rename(name)


def vector(values: Any, name: str, kind: Kind = "finite") -> Array:
    """One column of numbers of the given kind."""
    cells = as_series(values, name)
    if cells.dtype.kind in "mM":
        raise BothwaysError(
            f"'{cells.name}' holds dates or durations; convert it to numbers in a unit."
        )
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan, copy=True)
    text, allowed = _KINDS[kind]
    with np.errstate(invalid="ignore"):
        refuse_rows(
            ~(np.isfinite(numbers) & allowed(numbers)), cells, f"'{cells.name}' must hold {text}"
        )
    return numbers.astype(int) if kind in ("count", "positive count", "binary") else numbers


def as_frame(values: Any, name: str) -> pd.DataFrame:
    try:
        frame = pd.DataFrame(values)
    except ValueError as error:
        raise BothwaysError(
            f"'{name}' must be a table with rows of equal length ({error})."
        ) from None
    if frame.empty:
        raise BothwaysError(f"'{name}' is empty.")
    if frame.columns.has_duplicates:
        raise BothwaysError(
            f"'{name}' has two columns called {listed(frame.columns[frame.columns.duplicated()])}."
        )
    return frame.rename(columns=lambda label: label if isinstance(label, str) else f"{name}{label}")


def matrix(values: Any, name: str, kind: Kind = "finite") -> tuple[Array, list[str]]:
    """A table of numbers of the given kind, and the names of its columns."""
    frame = as_frame(values, name)
    return np.column_stack([vector(frame[label], label, kind) for label in frame]), list(frame)


def same_rows(**columns: Any) -> None:
    """Refuse columns of different lengths, or labelled ones whose rows are in different orders."""
    given = {name: values for name, values in columns.items() if values is not None}
    lengths = {
        name: len(values) if isinstance(values, Sized) and not isinstance(values, dict) else None
        for name, values in given.items()
    }
    if len(set(lengths.values()) - {None}) > 1:
        found = ", ".join(
            f"'{name}' has {length}" for name, length in lengths.items() if length is not None
        )
        raise BothwaysError(f"These must have the same number of rows: {found}.")
    indexes = {n: v.index for n, v in given.items() if isinstance(v, pd.Series | pd.DataFrame)}
    first = next(iter(indexes.values()), None)
    if first is not None and any(
        not first.equals(other) and set(first) == set(other) for other in indexes.values()
    ):
        raise BothwaysError(
            f"The rows of {listed(indexes)} have the same labels in different orders."
        )


def frozen(array: Array) -> Array:
    """Mark a model's own array read-only, which spares every fit a copy of it."""
    (array if array.base is None else array.base).flags.writeable = False
    return array
