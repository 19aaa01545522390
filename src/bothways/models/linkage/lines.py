"""The lines of a linkage file as words, each able to say where it is."""

import re
from dataclasses import dataclass
from pathlib import Path

from bothways.errors import BothwaysError
from bothways.models.tables import read_text

_SEPARATORS = str.maketrans({",": " ", ";": " ", '"': " "})


@dataclass(frozen=True)
class Line:
    path: Path
    number: int
    text: str

    def words(self) -> list[str]:
        return self.text.split()

    def error(self, problem: str) -> BothwaysError:
        return BothwaysError(f"{self.path}, line {self.number}: {problem}.")

    def numbers(self, words: list[str]) -> list[float]:
        try:
            return [float(word) for word in words]
        except ValueError:
            raise self.error(f"expected numbers, and found {' '.join(words)!r}") from None


def lines_of(path: Path) -> list[Line]:
    """Every line up to ``end`` that is neither empty nor a comment."""
    text, found = read_text(path), []
    if (
        re.search(r"(^|[\s;])0,\d{2,}", text)
        and not re.search(r"\d\.\d", text)
        and path.suffix.lower() in (".freq", ".frq", ".model")
    ):
        raise BothwaysError(f"{path} seems to have decimal commas. Write 0.25, not 0,25.")
    for number, line in enumerate(text.translate(_SEPARATORS).split("\n"), 1):
        if (line := line.strip()).casefold() == "end":
            break
        if line and not line.startswith("#"):
            found.append(Line(path, number, line))
    if not found:
        raise BothwaysError(f"{path} is empty.")
    return found
