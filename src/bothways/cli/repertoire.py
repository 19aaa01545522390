"""Measure selection in an immune repertoire against a background."""

import argparse
from pathlib import Path

from bothways.cli.common import (
    FAILED_CHECK,
    SUCCESS,
    add_run_arguments,
    make_folder,
    sampling,
    write_table,
)

NAME = "repertoire"


def _pair(text: str) -> tuple[str, str]:
    key, equals, name = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form KEY=NAME")
    return key, name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", type=Path, help="AIRR, Adaptive, MiXCR, 10x, VDJtools or SONIA table"
    )
    parser.add_argument(
        "--background",
        required=True,
        type=Path,
        metavar="FILE",
        help="generated sequences, or another repertoire",
    )
    add_run_arguments(parser, draws=500)
    parser.add_argument("--locus", help="such as TRB, if the tables hold several")
    parser.add_argument("--species", default="homosapiens", choices=["homosapiens", "musmusculus"])
    parser.add_argument(
        "--features", nargs="*", metavar="KIND", help="of length, position, vj, v, j"
    )
    parser.add_argument("--motifs", nargs="+", default=(), metavar="REGEX", help="motif features")
    parser.add_argument(
        "--columns",
        nargs="+",
        type=_pair,
        default=(),
        metavar="KEY=NAME",
        help="the data's own column names",
    )
    parser.add_argument(
        "--compare", action="store_true", help="also find the MLE, and set it beside the posterior"
    )


def run(options: argparse.Namespace) -> int:
    make_folder(options.out)
    from bothways.models import repertoire
    from bothways.report.page import write_page

    shared, folder = {"locus": options.locus, "species": options.species}, options.out
    data = repertoire.read(options.data, columns=dict(options.columns), **shared)
    background = repertoire.read(options.background, **shared)
    accounts = {"Data": repertoire.account(data), "Background": repertoire.account(background)}
    print(*(f"{name}: {text}" for name, text in accounts.items()), sep="\n")
    selection = repertoire.fit(
        data, background, features=options.features, motifs=options.motifs, **sampling(options)
    )
    print(selection)
    selection.save(folder / "selection.nc")
    tables = {
        "coefficients": selection.coefficients,
        "marginals": selection.marginals,
        "genes": selection.genes,
    }
    tables["sequences"] = data.assign(log_q=selection.log_q(data)).rename_axis("row")
    title, sections = f"Selection in {options.data.name}", repertoire.sections(selection)
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")
    findings = [(False, sentence) for sentence in selection.headline()]
    write_page(
        folder / "report.html",
        title,
        findings,
        sections[1:],
        accounts | {"Seed": str(options.seed)},
    )
    if options.compare:
        result = selection.compare()
        write_table(result.summary().rename_axis("quantity"), folder / "summary.csv")
        result.report(folder / "comparison.html", title=title)
    print(f"\nResults are in {folder}; start with {folder / 'report.html'}")
    return FAILED_CHECK if selection.n_troubles else SUCCESS
