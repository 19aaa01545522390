"""The people of a pedigree file: check who is whose child, and put parents first."""

from collections import defaultdict
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd

from bothways.errors import BothwaysError, listed
from bothways.models.linkage.layout import Layout
from bothways.models.linkage.lines import Line
from bothways.models.linkage.study import FEMALE, MALE

MOST_PEOPLE = 200_000
_SEXES = {
    "1": MALE,
    "m": MALE,
    "male": MALE,
    "2": FEMALE,
    "f": FEMALE,
    "female": FEMALE,
    "0": 0,
    "-9": 0,
    "x": 0,
    "u": 0,
}
_NOBODY = {"0", ".", "-9", "NA"}


@dataclass
class Person:
    line: Line
    family: str
    name: str
    parents: list[str | None]
    sex: int
    cells: list[str]
    proband: str = "0"


def _is_post_makeped(rows: list[list[str]], width: int) -> bool:
    """Whether most rows have three pointers to relatives where a plain file has the sex and loci."""
    names = {(row[0], row[1]) for row in rows if len(row) > 1}
    fits = [
        len(row) >= 9 + width
        and row[7] in ("1", "2")
        and row[8 + width].isdigit()
        and all(word == "0" or (row[0], word) in names for word in row[4:7])
        for row in rows
    ]
    return 2 * sum(fits) > len(rows)


def parse_people(lines: list[Line], layout: Layout) -> list[Person]:
    if len(lines) > MOST_PEOPLE:
        raise BothwaysError(f"{lines[0].path} has {len(lines)} people; the limit is {MOST_PEOPLE}.")
    heads = [line.text.split(None, 5) for line in lines]
    rows = [[*head[:5], *"".join(head[5:]).replace("/", " ").split()] for head in heads]
    start = 9 if layout.classic and _is_post_makeped(rows, layout.width) else 5
    needed = start + layout.width
    people: list[Person] = []
    for line, row in zip(lines, rows, strict=True):
        if not people and {"sex", "gender"} & {word.casefold() for word in row[4:8]}:
            continue
        if (
            not layout.classic
            and len(row) == 6 + len(layout.markers) < needed
            and all(len(word) == 2 for word in row[6:])
            and not any(word.isdigit() and word != "00" for word in row[6:])
        ):
            row = [*row[:6], *"".join(row[6:])]
        if len(row) < needed or (
            len(row) > needed and start == 5 and not (layout.classic and row[needed][0].isalpha())
        ):
            raise line.error(
                f"there are {len(row)} values, but {len(layout.markers)} markers and the other "
                f"columns need {needed}"
            )
        if (sex := _SEXES.get(row[7 if start == 9 else 4].casefold())) is None:
            raise line.error(
                f"the sex is {row[7 if start == 9 else 4]!r}; write 1 for male and 2 for female"
            )
        parents = [None if word in _NOBODY else word for word in row[2:4]]
        people.append(
            Person(
                line, row[0], row[1], parents, sex, row[start:needed], row[8] if start == 9 else "0"
            )
        )
    return people


def _merge_loop_breakers(members: dict[str, Person]) -> int:
    """Make one person again of each set of copies that makeped left; return how many sets."""
    copies = defaultdict(list)
    for person in members.values():
        copies[person.proband].append(person)
    # The proband keeps its 1 even when it breaks the first loop.
    if len(copies["2"]) == 1:
        copies["2"] += copies["1"]
    loops = [group for mark, group in copies.items() if mark not in ("0", "1") and group]
    for group in loops:
        original, *others = sorted(group, key=lambda person: not any(person.parents))
        if not others or any(any(copy.parents) or copy.sex != original.sex for copy in others):
            raise group[0].line.error(
                f"loop breaker {group[0].name} needs a copy of the same sex with no parents"
            )
        names = {members.pop(copy.name).name for copy in others}
        for person in members.values():
            person.parents = [original.name if name in names else name for name in person.parents]
    return len(loops)


def _check_parents(members: dict[str, Person]) -> list[Person]:
    """Check each parent, and add an untyped one where only one is given; return those added."""
    added = []
    for person in list(members.values()):
        for side, (role, sex) in (
            enumerate((("father", MALE), ("mother", FEMALE))) if any(person.parents) else ()
        ):
            name = person.parents[side]
            if name is None:
                name = person.parents[side] = f"({role} of {person.name})"
                members[name] = Person(person.line, person.family, name, [None, None], sex, [])
                added.append(person)
            if name not in members:
                raise person.line.error(
                    f"the {role} of {person.name}, {name}, is not in family {person.family}"
                )
            if members[name].sex not in (0, sex):
                found = "female" if sex == MALE else "male"
                raise person.line.error(
                    f"the {role} of {person.name}, {name}, is {found} (line {members[name].line.number})"
                )
            members[name].sex = sex
    return added


def _parents_first(members: dict[str, Person]) -> list[Person]:
    order = TopologicalSorter(
        {name: filter(None, person.parents) for name, person in members.items()}
    )
    try:
        return [members[name] for name in order.static_order()]
    except CycleError as error:
        cycle = error.args[1]
        raise members[cycle[0]].line.error(
            f"{cycle[0]} is their own ancestor ({' > '.join(cycle)})"
        ) from None


def arrange(people: list[Person]) -> tuple[list[Person], pd.DataFrame, list[str]]:
    """The people in order, their table, and notes on what was repaired."""
    families: dict[str, dict[str, Person]] = defaultdict(dict)
    for person in people:
        if (first := families[person.family].setdefault(person.name, person)) is not person:
            raise person.line.error(
                f"person {person.name} of family {person.family} is already on line {first.line.number}"
            )
    ordered, n_loops, half_known = [], 0, []
    for members in families.values():
        n_loops += _merge_loop_breakers(members)
        half_known += _check_parents(members)
        ordered += _parents_first(members)
    rows = {(person.family, person.name): row for row, person in enumerate(ordered)}
    parents = np.array(
        [[rows[p.family, name] if name else -1 for name in p.parents] for p in ordered]
    )
    table = pd.DataFrame(
        [(p.family, p.name, p.sex) for p in ordered], columns=["family", "person", "sex"]
    )
    notes = [f"Merged the copies of {n_loops} loop breakers."] * bool(n_loops)
    if half_known:
        names = listed(f"person {person.name} of family {person.family}" for person in half_known)
        notes.append(f"Added an untyped founder as the missing parent of {names}.")
    return ordered, table.assign(father=parents[:, 0], mother=parents[:, 1]), notes
