"""Fit the PyMC model that a Python file defines, both ways."""

import argparse
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

from bothways.cli.common import add_run_arguments, finish, make_folder, sampling
from bothways.errors import BothwaysError, listed

NAME = "compare"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, help="a Python file that defines a PyMC model; it is run"
    )
    add_run_arguments(parser)
    parser.add_argument("--model", metavar="NAME", help="the model, or a function that returns it")
    parser.add_argument(
        "--likelihood", nargs="+", default=(), metavar="NAME", help="Potentials that are data"
    )
    parser.add_argument(
        "--prior", nargs="+", default=(), metavar="NAME", help="Potentials that are priors"
    )
    parser.add_argument("--latent", nargs="*", metavar="NAME", help="variables to integrate out")


def _model_in(path: Path, name: str | None) -> Any:
    from pymc.model.core import BaseModel

    # As under `python file.py`: the file's neighbours can be imported, and our options are not its
    # own.
    sys.path.insert(0, str(path.resolve().parent))
    arguments, sys.argv = sys.argv, [str(path)]
    try:
        names = runpy.run_path(str(path))
        found = names.get(name or "model")
        if callable(found) and not isinstance(found, BaseModel):
            found = found()
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == str(path)
        ]
        raise BothwaysError(
            f"{path}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}"
        ) from error
    finally:
        sys.argv = arguments
    if isinstance(found, BaseModel):
        return found
    models = {value.root: key for key, value in names.items() if isinstance(value, BaseModel)}
    if len(models) == 1 and not name:
        return next(iter(models))
    problem = (
        f"no model called {name!r}"
        if name
        else "several models"
        if models
        else "no PyMC model at its top level"
    )
    raise BothwaysError(
        f"{path} defines {problem}. Name one, or a function that returns one, with --model (found: "
        f"{listed(models.values())})."
    )


def run(options: argparse.Namespace) -> int:
    if not options.file.is_file():
        raise BothwaysError(f"There is no file {options.file}.")
    make_folder(options.out)
    import bothways as bw

    roles = {name: getattr(options, name) for name in ("likelihood", "prior", "latent")}
    result = bw.compare(_model_in(options.file, options.model), **roles, **sampling(options))
    result.report(options.out / "report.html", title=options.file.name)
    return finish(result, options.out)
