"""SONIA's side of repertoire_fit.py. It needs only sonnia (GPL-3), in a Python of its own."""

import resource
import sys
import time

import numpy as np
import pandas as pd
from sonnia.sonia import Sonia
from sonnia.utils import filter_seqs

data, background, *held_out = (pd.read_csv(f"{sys.argv[1]}/{k}.csv") for k in range(4))
began = time.perf_counter()
model = Sonia(data_seqs=data, gen_seqs=background, pgen_model="humanTRB", seed=0)
model.infer_selection(epochs=50)
seconds, peak = (
    time.perf_counter() - began,
    resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
)
seen, unselected = (
    -model.compute_energy(
        model.encode_data(filter_seqs(table, "humanTRB").values), chunksize=10_000
    ).astype(float)
    for table in held_out
)
print(
    f"  SONIA, 50 epochs: {seconds:.3g} s, {peak} MB, held-out log Q "
    f"{seen.mean() - np.log(np.exp(unselected).mean()):.4f}"
)
