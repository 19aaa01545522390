"""Time bw.compare against an expert by hand, as whole fresh processes, with empty and warm caches.

The job is the MLE, standard errors, a profile interval for every parameter, 4 x 1,000 draws with
log-likelihood and log-prior, and the summary.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from main_job_models import MODELS
from scipy.stats import gmean


def run(name, side, cache):
    settings = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
    settings.pop("PYTHONDONTWRITEBYTECODE", None)
    command, began = (
        [sys.executable, Path(__file__).with_name("main_job_sides.py"), name, side],
        time.perf_counter(),
    )
    done = subprocess.run(command, env=settings, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    found = json.loads(done.stdout.splitlines()[-1]) | {
        "side": side,
        "seconds": time.perf_counter() - began,
    }
    print(name, json.dumps(found), file=sys.stderr, flush=True)
    return found


def median_run(name, side, cache):
    """Short runs are the noisiest, so they are made three times."""
    runs = [run(name, side, cache)]
    runs += [run(name, side, cache) for _ in range(2 * (runs[0]["seconds"] < 20))]
    return sorted(runs, key=lambda found: found["seconds"])[len(runs) // 2]


def empty_then_warm(name, side, rival=None):
    """With a rival adaptation, which compiles the same code, the better of the two is returned."""
    with TemporaryDirectory() as cache:
        runs = {"empty": run(name, side, cache), "warm": median_run(name, side, cache)}
        other = rival and median_run(name, rival, cache)
    if other and other["ess"] / other["seconds"] > runs["warm"]["ess"] / runs["warm"]["seconds"]:
        with TemporaryDirectory() as cache:
            runs = {"empty": run(name, rival, cache), "warm": other}
    return pd.DataFrame(runs).T.infer_objects()


def compared(name):
    ours, peer = empty_then_warm(name, "bothways"), empty_then_warm(name, "default", "low_rank")
    table = ours.join(peer, rsuffix="_peer").assign(speed_up=peer["seconds"] / ours["seconds"])
    table["same_mle"] = (ours["loglik"] - peer["loglik"]).abs() < 0.01
    pairs = [own + side for own in ("seconds", "ess", "tail", "peak_mb") for side in ("", "_peer")]
    return table[["speed_up", *pairs, "side_peer", "same_mle"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=f"of {', '.join(MODELS)}")
    options = parser.parse_args()
    table = pd.concat({name: compared(name) for name in options.models})
    print(table.round(1).to_string())
    means = table.loc[table["same_mle"], "speed_up"].groupby(level=1).agg(gmean)
    print("\nGeometric mean, where the peer has the right MLE:", means.round(1).to_dict())
    alone = pd.concat({side: empty_then_warm("small", side) for side in ("mle", "find_MAP")})
    print(f"\nThe MLE alone, and one refit, in seconds:\n{alone[['fit', 'refit']]}")
