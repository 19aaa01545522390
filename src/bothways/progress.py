"""Progress bars that stay out of logs and pipes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress


@contextmanager
def progress(label: str, total: int | None, enabled: bool) -> Iterator[Callable[..., None]]:
    """Yield a function that advances a bar, which is drawn only in a terminal or a notebook."""
    console = Console(stderr=True)
    shown = enabled and (console.is_terminal or console.is_jupyter)
    with Progress(console=console, transient=True, disable=not shown) as bar:
        task = bar.add_task(label, total=total)
        yield lambda steps=1: bar.advance(task, steps)
