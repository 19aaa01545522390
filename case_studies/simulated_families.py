"""Write SIMULATED families with a dominant disease as MERLIN files, ready for `bothways linkage`."""

import sys
from pathlib import Path

import numpy as np

DISEASE_AT, ALLELES = 47.0, 5
# Father, mother and sex of a couple, their three children with spouses, and six grandchildren.
THREE_GENERATIONS = [
    (0, 0, 1), (0, 0, 2), (1, 2, 1), (1, 2, 2), (1, 2, 2), (0, 0, 2), (0, 0, 1),
    (3, 6, 1), (3, 6, 2), (3, 6, 2), (7, 4, 1), (7, 4, 1), (7, 4, 2),
]  # fmt: skip


def _family(positions, rng):
    """Each person's two chromosomes. The first locus is the disease's, carried by person 1."""
    places = np.append(DISEASE_AT, positions)
    order = np.argsort(places)
    crossover = np.append(0.5, (1 - np.exp(-np.diff(places[order]) / 50)) / 2)
    people = []
    for father, mother, _ in THREE_GENERATIONS:
        pair = rng.integers(1, ALLELES + 1, (2, len(places)))
        pair[:, 0] = [not people, 0]
        for side, parent in enumerate((father, mother) if father else ()):
            strand = np.cumsum(rng.random(len(places)) < crossover) % 2
            pair[side, order] = people[parent - 1][strand, order]
        people.append(pair)
    return np.array(people)


def write(folder, families=12, markers=21, penetrance=0.6, least_affected=4, seed=3):
    """Only families with enough affected people are kept, as in a real study. Returns the .ped file."""
    rng, positions, rows = np.random.default_rng(seed), np.linspace(0, 100, markers), []
    while len(rows) < families * len(THREE_GENERATIONS):
        people = _family(positions, rng)
        affected = people[:, :, 0].any(axis=1) & (rng.random(len(people)) < penetrance)
        family = len(rows) // len(people) + 1
        for k, relations in enumerate(
            THREE_GENERATIONS if affected.sum() >= least_affected else ()
        ):
            genotypes = people[k, :, 1:].T * (rng.random((markers, 1)) > 0.05)
            rows.append(
                " ".join(map(str, [family, k + 1, *relations, 1 + affected[k], *genotypes.ravel()]))
            )
    names = [f"M{k + 1}" for k in range(markers)]
    files = {
        "ped": ["# Simulated families", *rows],
        "dat": ["A disease", *(f"M {name}" for name in names)],
        "map": [f"1 {name} {at:g}" for name, at in zip(names, positions, strict=True)],
        "freq": [f"M {name}\nF {' '.join([str(1 / ALLELES)] * ALLELES)}" for name in names],
        "model": [f"disease 0.0001 0,{penetrance},{penetrance} dominant"],
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    for suffix, lines in files.items():
        Path(folder, f"families.{suffix}").write_text("\n".join(lines) + "\n")
    return Path(folder, "families.ped")


if __name__ == "__main__":
    print(write(sys.argv[1]))
