"""Time a scan, file reading included, against FASTLINK (Debian's fastlink): python linkage_scan.py [PED].

With no file it simulates one. Autosomal markers and one liability class only.
"""

import re
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from timing import race

from bothways.models import linkage

sys.path.append(str(Path(__file__).parents[1] / "case_studies"))
import simulated_families


def relatives(study):
    """The first nine columns of a post-makeped file."""
    people = study.people.assign(family=study.people["family"].factorize()[0] + 1)
    number = np.append(people.groupby("family").cumcount() + 1, 0)
    first_child, later = np.zeros(len(number), int), np.zeros((len(people), 2), int)
    for row, parents in reversed(list(enumerate(people[["father", "mother"]].to_numpy()))):
        if parents[0] >= 0:
            later[row], first_child[parents] = first_child[parents], number[row]
    own = number[:-1]
    return np.column_stack(
        [
            people["family"],
            own,
            number[people["father"]],
            number[people["mother"]],
            first_child[:-1],
            later,
            people["sex"],
            own == 1,
        ]
    )


def write_for_mlink(study, folder):
    disease, columns = study.disease, np.column_stack([relatives(study), study.people["status"]])
    # Debian's build takes at most 1,000 people in a run.
    batches = np.searchsorted(columns[:, 0], columns[:, 0]) // 900
    for k, batch in product(range(len(study.markers)), np.unique(batches)):
        (own := folder / f"{k}-{batch}").mkdir()
        shares = study.frequencies[k]
        rows = np.column_stack([columns, np.cumsum(shares > 0)[study.genotypes[k]]])[
            batches == batch
        ]
        rows[:, 0] -= rows[0, 0] - 1
        np.savetxt(own / "pedfile.dat", rows, "%d")
        lines = [
            [2, 0, 0, 5],
            [0, 0.0, 0.0, 0],
            [1, 2],
            [1, 2],
            [1 - disease.frequency, f"{disease.frequency:.10f}"],
            [1],
            disease.penetrances[0, :3],
            [3, np.count_nonzero(shares)],
            shares[shares > 0],
            [0, 0],
            [0.0],
            [1, 0.07, 0.43],
        ]
        (own / "datafile.dat").write_text(
            "".join(" ".join(map(str, line)) + "\n" for line in lines)
        )


def mlink(folder):
    """The LOD at theta = 0.07, summed over markers."""
    total = 0.0
    for own in folder.iterdir():
        for program in ("unknown", "mlink"):
            subprocess.run(
                [program], cwd=own, capture_output=True, stdin=subprocess.DEVNULL, check=True
            )
        null, _, second, *_ = map(
            float, re.findall(r"TOTALS\s+(\S+)", (own / "outfile.dat").read_text())
        )
        total += (second - null) / np.log(10)
    return total


def ours(ped):
    return linkage.lod_scores(linkage.read(ped), 0.07 * np.arange(7))[:, 1].sum().item()


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    ped = sys.argv[1] if len(sys.argv) > 1 else simulated_families.write(folder / "study", 100, 200)
    (folder / "mlink").mkdir()
    write_for_mlink(linkage.read(ped), folder / "mlink")
    race(
        f"Seven thetas at every marker of {Path(ped).name}",
        {"read and lod_scores": lambda: ours(ped)},
        {"FASTLINK": lambda: mlink(folder / "mlink")},
    )
    sizes = {
        count: simulated_families.write(folder / str(count), 100, count) for count in (200, 2000)
    }
    race(
        "100 simulated families",
        {f"{count} markers": lambda own=own: ours(own) for count, own in sizes.items()},
        {},
    )
