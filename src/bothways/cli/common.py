"""What the subcommands share: sampling options, the output folder and exit codes."""

import argparse
from pathlib import Path
from typing import Any

from bothways.errors import BothwaysError

SUCCESS, BAD_INPUT, FAILED_CHECK, INTERRUPTED = 0, 2, 3, 130


def add_run_arguments(parser: argparse.ArgumentParser, draws: int = 1000) -> None:
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="folder for the results"
    )
    parser.add_argument(
        "--draws", type=int, default=draws, help=f"draws in each chain (default {draws})"
    )
    parser.add_argument("--chains", type=int, default=4, help="number of chains (default 4)")
    parser.add_argument("--target-accept", type=float, metavar="P", help="NUTS's acceptance rate")
    parser.add_argument(
        "--sampler",
        choices=["auto", "nuts", "laplace"],
        default="auto",
        help="how to get the posterior",
    )
    parser.add_argument("--seed", type=int, default=1, help="random seed (default 1)")


def sampling(options: argparse.Namespace) -> dict[str, Any]:
    names = ("draws", "chains", "target_accept", "sampler")
    return {name: getattr(options, name) for name in names} | {"random_seed": options.seed}


def make_folder(folder: Path) -> None:
    """Fail before the work starts, not after it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BothwaysError(
            f"Cannot use {folder} as the output folder: {error.strerror}."
        ) from error


def write_table(table: Any, path: Path) -> None:
    """A CSV file in which no label can be taken for a spreadsheet formula."""
    from bothways.files import replacing

    def inert(cell: object) -> object:
        return (
            f"'{cell}"
            if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
            else cell
        )

    with replacing(path) as temporary:
        table.rename(index=inert, columns=inert).map(inert).to_csv(temporary)


def finish(result: Any, folder: Path) -> int:
    """Print and store a comparison; the exit code says whether its draws can be trusted."""
    print(result)
    write_table(result.summary().rename_axis("quantity"), folder / "summary.csv")
    result.save(folder / "result.nc")
    print(f"\nResults are in {folder}; start with {folder / 'report.html'}")
    return FAILED_CHECK if result.posterior.attrs["n_troubles"] else SUCCESS
