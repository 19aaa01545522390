"""Time repertoire.fit, intervals included, and SONIA's linear model on the same tables."""

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from bothways.models import repertoire

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "tables", nargs="*", help="data and background, with columns junction_aa, v_gene, j_gene"
)
parser.add_argument(
    "--simulate",
    type=int,
    default=80_000,
    help="with no tables: so many rows, against three times as many",
)
parser.add_argument("--sonia", metavar="PYTHON", help="an interpreter that has sonnia")
options = parser.parse_args()

if options.tables:
    data, background = map(pd.read_csv, options.tables)
    held_out, split = data.index % 10 == 8, 3 * len(background) // 4
    parts = (
        data[(data.index % 2 == 0) & ~held_out],
        background[:split],
        data[held_out],
        background[split:],
    )
else:
    count = options.simulate
    data = repertoire.simulate(
        count + 20_000, lambda table: -0.5 * table["junction_aa"].str.count("[CKR]")
    )
    background = repertoire.simulate(3 * count + 100_000, random_seed=1)
    parts = data[:count], background[: 3 * count], data[count:], background[3 * count :]
data, background, *held_out = parts = [part[part["junction_aa"].str.len() <= 30] for part in parts]

fit, began = repertoire.fit, time.perf_counter()
selection = fit(data, background)
n_features = len(selection.coefficients)
seconds, peak = (
    time.perf_counter() - began,
    resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
)
score = selection.log_q(held_out[0]).mean() - np.log(np.exp(selection.log_q(held_out[1])).mean())
print(f"{len(data)} sequences against {len(background)}, {n_features} features")
print(f"  repertoire.fit: {seconds:.3g} s, {peak} MB, held-out log Q {score:.4f}", flush=True)
if options.sonia:
    with tempfile.TemporaryDirectory() as folder:
        for k, part in enumerate(parts):
            part.to_csv(Path(folder, f"{k}.csv"), index=False)
        command = [options.sonia, Path(__file__).with_name("sonia_side.py"), folder]
        print(
            subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[
                -1
            ]
        )
