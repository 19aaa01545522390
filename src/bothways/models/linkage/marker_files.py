"""The map and allele frequency files of MERLIN and PLINK."""

import re
from itertools import takewhile

import numpy as np
import pandas as pd

from bothways.models.linkage.layout import Frequencies
from bothways.models.linkage.lines import Line, is_number, merlin_entries
from bothways.models.tables import plain

_MAP_HEADINGS = (
    ("chromosome", "chrom", "chr"),
    ("marker", "snp", "name", "rsid", "id"),
    ("cm", "position", "pos", "bp"),
)
_PLINK_CHROMOSOMES = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
_NO_POSITION = {"NA", "N/A", "NAN", "."}


def allele_name(word: str) -> str:
    return str(int(float(word))) if re.fullmatch(r"\d+(\.0*)?", word) else word.upper()


def _is_heading(line: Line) -> bool:
    return not any(is_number(word) or word.upper() in _NO_POSITION for word in line.words())


def _map_columns(lines: list[Line]) -> tuple[list[int], list[Line]]:
    """Where the chromosome, marker and position are, and the lines below any title or header."""
    for k, line in enumerate(lines[:10]):
        words = [plain(word) for word in line.words()]
        found = [[words.index(name) for name in names if name in words] for names in _MAP_HEADINGS]
        # A heading of several words, such as "marker name", would shift those after it.
        if all(found) and len(words) == len(lines[-1].words()):
            return [places[0] for places in found], lines[k + 1 :]
    return [0, 1, 2], lines[len(list(takewhile(_is_heading, lines))) :]


def read_map(lines: list[Line]) -> pd.DataFrame:
    """Chromosome and position by marker: the genetic position, or the physical one if that is all 0."""
    (columns, body), rows = _map_columns(lines), {}
    if not body:
        raise lines[0].error("expected lines of a chromosome, a marker and a position")
    for line in body:
        words = line.words()
        if len(words) <= max(columns):
            raise line.error("expected a chromosome, a marker and a position")
        chromosome, marker, word = (words[column] for column in columns)
        if marker in rows:
            raise line.error(f"the marker {marker} is listed twice")
        chromosome = chromosome.upper().removeprefix("CHR").removesuffix(".0")
        [position] = [np.nan] if word.upper() in _NO_POSITION else line.numbers([word])
        physical = float(words[3]) if len(words) > 3 and is_number(words[3]) else position
        rows[marker] = _PLINK_CHROMOSOMES.get(chromosome, chromosome), position, physical
    table = pd.DataFrame(
        rows.values(), pd.Index(rows, name="marker"), ["chromosome", "position", "physical"]
    )
    physical = table.pop("physical")
    return table if table["position"].any() else table.assign(position=physical)


def _plink_frequencies(lines: list[Line]) -> Frequencies:
    found: Frequencies = {}
    for line in lines:
        if len(words := line.words()) < 5:
            raise line.error("expected a chromosome, a marker, two alleles and a frequency")
        if words[4] != "NA":
            [minor] = line.numbers([words[4]])
            found[words[1]] = {allele_name(words[2]): minor, allele_name(words[3]): 1 - minor}
    return found


def read_frequencies(lines: list[Line]) -> Frequencies:
    """MERLIN's .freq, or PLINK's .frq."""
    if lines[0].text.upper().split()[:5] == ["CHR", "SNP", "A1", "A2", "MAF"]:
        return _plink_frequencies(lines[1:])
    found: Frequencies = {}
    for line, kind, rest in merlin_entries(lines):
        name = " ".join(rest)
        if kind == "M" and name:
            if name in found:
                raise line.error(f"the marker {name} is listed twice")
            own = found[name] = {}
        elif kind == "F" and found:
            own |= {str(k): share for k, share in enumerate(line.numbers(rest), len(own) + 1)}
        elif kind == "A" and found and len(rest) == 2:
            [own[allele_name(rest[0])]] = line.numbers(rest[1:])
        else:
            raise line.error(
                "expected M and a marker, then F and frequencies or A, an allele and its frequency"
            )
    return found
