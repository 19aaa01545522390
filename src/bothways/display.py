"""Show sentences and tables in a terminal or a notebook. Numbers are rounded here and only here."""

import textwrap
from collections.abc import Sequence
from html import escape

import pandas as pd

MOST_ROWS = 40


def number(value: float) -> str:
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def as_text(sentences: Sequence[str], *tables: pd.DataFrame) -> str:
    lines = [textwrap.fill(sentence, 100, subsequent_indent="  ") for sentence in sentences]
    blocks = [
        table.to_string(float_format=number, max_rows=MOST_ROWS, line_width=100) for table in tables
    ]
    return "\n\n".join(["\n".join(lines), *blocks]).strip("\n")


def table_html(table: pd.DataFrame, max_rows: int | None = MOST_ROWS) -> str:
    with pd.option_context("display.max_colwidth", None):
        return table.to_html(float_format=number, max_rows=max_rows, border=0, escape=True)


def as_html(sentences: Sequence[str], *tables: pd.DataFrame) -> str:
    paragraphs = "".join(f"<p>{escape(sentence)}</p>" for sentence in sentences)
    return f"<div>{paragraphs}{''.join(map(table_html, tables))}</div>"
