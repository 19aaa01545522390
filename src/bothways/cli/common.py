"""What the subcommands share: sampling options, the output folder and exit codes."""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from bothways.errors import BothwaysError

SUCCESS, BAD_INPUT, FAILED_CHECK, INTERRUPTED = 0, 2, 3, 130


def at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return whole_number


def add_run_arguments(parser: argparse.ArgumentParser, draws: int = 1000) -> None:
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="folder for the results"
    )
    add = parser.add_argument_group("sampling").add_argument
    for name, least, default, meaning in (
        ("--draws", 1, draws, "draws in each chain"),
        ("--chains", 1, 4, "number of chains"),
        ("--seed", 0, 1, "random seed"),
    ):
        help = f"{meaning} (default {default})"
        add(name, type=at_least(least), default=default, metavar="N", help=help)
    add(
        "--target-accept",
        type=float,
        metavar="P",
        help="NUTS's acceptance rate; raise it towards 1 if there are divergences",
    )
    add(
        "--sampler",
        choices=["auto", "nuts", "laplace"],
        default="auto",
        help="NUTS, or a normal approximation at the mode (default auto: as suits the model)",
    )


def sampling(options: argparse.Namespace) -> dict[str, Any]:
    names = ("draws", "chains", "target_accept", "sampler")
    return {name: getattr(options, name) for name in names} | {"random_seed": options.seed}


def make_folder(folder: Path) -> None:
    """Fail before the work starts, not after it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BothwaysError(
            f"Cannot use {folder} as the output folder: {error.strerror}."
        ) from error
