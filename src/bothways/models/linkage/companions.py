"""The map, allele frequency and disease model files of MERLIN and PLINK."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bothways.arrays import Array
from bothways.errors import BothwaysError, listed
from bothways.models.linkage.layout import Frequencies
from bothways.models.linkage.lines import Line

_COMPARISONS: dict[str, Callable[..., Array]] = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "=": operator.eq, "==": operator.eq, "!=": operator.ne,
}  # fmt: skip
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


def _is_number(word: str) -> bool:
    return bool(re.fullmatch(_NUMBER, word))


def allele_name(word: str) -> str:
    return str(int(float(word))) if re.fullmatch(r"\d+(\.0*)?", word) else word.upper()


def read_map(lines: list[Line]) -> pd.DataFrame:
    """Chromosome and position by marker: the genetic position, or the physical one if that is all 0."""
    rows: dict[str, list] = {}
    for line in lines:
        words = line.words()
        if line is lines[0] and not any(map(_is_number, words[2:3])):
            continue
        if len(words) < 3 or words[1] in rows:
            raise line.error(
                "expected a chromosome, a marker that is not yet listed, and a position"
            )
        chromosome = words[0].upper().removeprefix("CHR")
        rows[words[1]] = [
            {"23": "X", "24": "Y", "25": "XY", "26": "MT"}.get(chromosome, chromosome),
            *line.numbers([words[2], words[:4][-1]]),
        ]
    table = pd.DataFrame(
        rows.values(), pd.Index(rows, name="marker"), ["chromosome", "position", "physical"]
    )
    physical = table.pop("physical")
    return table if table["position"].any() else table.assign(position=physical)


def read_frequencies(lines: list[Line]) -> Frequencies:
    """MERLIN's .freq, or PLINK's .frq."""
    found: Frequencies = {}
    if lines[0].text.upper().split()[:5] == ["CHR", "SNP", "A1", "A2", "MAF"]:
        for line in (line for line in lines[1:] if line.words()[4:5] != ["NA"]):
            [minor], (name, first, second) = (
                line.numbers(line.words()[4:5] or [""]),
                line.words()[1:4],
            )
            found[name] = {allele_name(first): minor, allele_name(second): 1 - minor}
        return found
    for line in lines:
        kind, *rest = line.words()
        if kind.upper() == "E":
            break
        if kind.upper() == "M":
            own = found[" ".join(rest)] = {}
        elif kind.upper() == "F" and found:
            own |= {str(k): share for k, share in enumerate(line.numbers(rest), len(own) + 1)}
        elif kind.upper() == "A" and found and len(rest) == 2:
            [own[allele_name(rest[0])]] = line.numbers(rest[1:])
        else:
            raise line.error(
                "expected M and a marker, then F and frequencies or A, an allele and its frequency"
            )
    return found


@dataclass
class TraitModel:
    line: Line
    trait: str
    frequency: float
    label: str
    penetrances: list[list[float]] = field(default_factory=list)
    conditions: list[tuple[Line, str]] = field(default_factory=list)

    def classes(self, covariate: Callable[[str, Line], Array], count: int) -> Array:
        """Each person's first matching line, or -1. A missing covariate matches only OTHERWISE."""
        found = np.full(count, -1 if self.conditions else 0)
        for k, (line, condition) in reversed(list(enumerate(self.conditions))):
            parts = re.fullmatch(
                rf"(.+?)\s*([<>!=]=?)\s*({_NUMBER}|MALE|FEMALE)", condition.upper()
            )
            if condition.upper() == "OTHERWISE":
                found[:] = k
            elif parts and parts[2] in _COMPARISONS:
                values = covariate(parts[1].casefold(), line)
                limit = float({"MALE": "1", "FEMALE": "2"}.get(parts[3], parts[3]))
                found[_COMPARISONS[parts[2]](values, limit) & ~np.isnan(values)] = k
            else:
                raise line.error(
                    f"expected a condition such as AGE < 30, or OTHERWISE, and found {condition!r}"
                )
        return found


def read_models(lines: list[Line]) -> list[TraitModel]:
    models: list[TraitModel] = []
    for line in lines:
        words = line.words()
        if len(words) > 2 and _is_number(words[1]) and words[0].upper() != "OTHERWISE":
            conditional = words[2] == "*"
            label = " ".join(words[3 if conditional else 5 :])
            models.append(TraitModel(line, words[0].casefold(), float(words[1]), label))
            models[-1].penetrances += [] if conditional else [line.numbers(words[2:5])]
        elif models and len(models[-1].conditions) == len(models[-1].penetrances):
            models[-1].conditions.append((line, " ".join(words[:-3])))
            models[-1].penetrances.append(line.numbers(words[-3:]))
        elif line is not lines[0] or len(lines) == 1:
            raise line.error("expected a trait, an allele frequency, three penetrances and a label")
    return models


def choose_model(models: list[TraitModel], label: str | None) -> TraitModel:
    chosen = [model for model in models if label in (None, model.label)]
    if not chosen:
        raise BothwaysError(
            f"There is no disease model {label!r}; choose from {listed(m.label for m in models)}."
        )
    return chosen[0]
