"""Standard streams whose failure, as after ``| head``, cannot stop the work."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO


class _Forgiving:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        encoding = self._stream.encoding or "utf-8"
        try:
            self._stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
            self._stream.flush()
        except OSError:
            # Python flushes again on leaving, so the text that is still held needs somewhere to go.
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
        return len(text)


@contextmanager
def forgiving_streams() -> Iterator[None]:
    # A stream that was closed from the start is None, and print then does nothing.
    out: Any = sys.stdout and _Forgiving(sys.stdout)
    err: Any = sys.stderr and _Forgiving(sys.stderr)
    with redirect_stdout(out), redirect_stderr(err):
        yield
