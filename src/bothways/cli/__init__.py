"""The ``bothways`` command. Nothing heavy is imported until a subcommand runs."""

import argparse
import re
import sys
import warnings
from collections.abc import Sequence

from bothways.cli import compare, linkage, repertoire
from bothways.cli.common import BAD_INPUT, INTERRUPTED
from bothways.cli.streams import forgiving_streams
from bothways.errors import BothwaysError, BothwaysWarning

_EXIT_CODES = (
    "exit codes: 0 success, 2 bad input, 3 results written but a check failed, 130 interrupted"
)


def _with_option_names(message: str, options: argparse.Namespace) -> str:
    """An error's remedy as it is typed here: ``locus=`` becomes ``--locus``."""
    keywords = "|".join(vars(options))
    return re.sub(
        rf"(?<= )({keywords})=(?=[ .,;]|$)",
        lambda found: f"--{found[1].replace('_', '-')}",
        message,
    )


@forgiving_streams()
def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="bothways",
        description="The maximum-likelihood estimate and the posterior, side by side.",
        epilog=_EXIT_CODES,
    )
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in (compare, linkage, repertoire):
        command = commands.add_parser(
            module.NAME, help=module.__doc__, description=module.__doc__, epilog=_EXIT_CODES
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    try:
        # The printed result says the same as these warnings.
        with warnings.catch_warnings(action="ignore", category=BothwaysWarning):
            return options.run(options)
    except BothwaysError as error:
        print(f"bothways: {_with_option_names(str(error), options)}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("bothways: interrupted", file=sys.stderr)
        return INTERRUPTED
