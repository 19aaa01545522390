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


def run(name, side, cache, limit):
    """A run that reaches the limit counts as taking just that long."""
    settings = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
    settings.pop("PYTHONDONTWRITEBYTECODE", None)
    command, began = (
        [sys.executable, Path(__file__).with_name("main_job_sides.py"), name, side],
        time.perf_counter(),
    )
    try:
        done = subprocess.run(command, env=settings, capture_output=True, text=True, timeout=limit)
    except subprocess.TimeoutExpired:
        return {"seconds": limit, "note": "stopped"}
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1]) | {"seconds": time.perf_counter() - began}


def measure(name, sides, limit):
    for side in sides:
        with TemporaryDirectory() as cache:
            for state in ("empty", "warm"):
                row = {"model": name, "side": side, "cache": state, **run(name, side, cache, limit)}
                print(json.dumps(row), file=sys.stderr, flush=True)
                yield row
                if "note" in row and state == "empty":
                    yield row | {"cache": "warm"}
                    break


def compared(rows):
    """Beside each of our runs, the peer's adaptation that gave more effective draws each second."""
    ours, peers = rows[rows["side"] == "bothways"], rows[rows["side"] != "bothways"]
    peers = peers.assign(rate=peers["ess"] / peers["seconds"]).sort_values(
        "rate", na_position="first"
    )
    keys = ["model", "cache"]
    table = ours.merge(
        peers.drop_duplicates(keys, keep="last"), on=keys, suffixes=("", "_peer")
    ).set_index(keys)
    table["speed_up"] = table["seconds_peer"] / table["seconds"]
    table["same_mle"] = (table["loglik"] - table["loglik_peer"]).abs() < 0.01
    return table[
        [
            "seconds",
            "seconds_peer",
            "speed_up",
            "ess",
            "ess_peer",
            "peak_mb",
            "peak_mb_peer",
            "side_peer",
            "same_mle",
        ]
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=f"of {', '.join(MODELS)}")
    parser.add_argument(
        "--limit", type=float, default=300, help="seconds after which a run is stopped"
    )
    options = parser.parse_args()
    rows = [
        row
        for name in options.models
        for row in measure(name, ("bothways", "default", "low_rank"), options.limit)
    ]
    table = compared(pd.DataFrame(rows))
    print(table.round(1).to_string())
    print(
        "\nGeometric mean:",
        table["speed_up"]
        .groupby("cache")
        .agg(lambda own: own.prod() ** (1 / len(own)))
        .round(1)
        .to_dict(),
    )
    alone = pd.DataFrame(measure("small", ("mle", "find_MAP"), options.limit))
    print(
        f"\nThe MLE alone, and one refit, in "
        f"seconds:\n{alone[['side', 'cache', 'fit', 'refit']].to_string(index=False)}"
    )
