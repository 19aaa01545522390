"""Time each ready-made model, helper and reader at a usual size and at ten times that.

A model's time is that of building it and of ``bw.mle``. Arguments, if any, choose groups by name.
"""

import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import bothways as bw
from bothways import models
from bothways.models import hmm, mixture, pet, phylogeny


def fit(declare, *data):
    return bw.mle(declare(*data), progressbar=False)


def classics(timed, scale, rng, folder):
    rows = int(2000 * scale)
    values, errors = rng.normal(7, 0.3, rows), rng.uniform(0.1, 0.2, rows)
    shares, amounts = rng.dirichlet(np.arange(1, 9), rows // 10), np.geomspace(1, 1e-3, rows // 200)
    for declare, *data in (
        (models.multinomial, 1 + rng.poisson(20, rows // 100)),
        (models.german_tank, 1 + rng.choice(10 * rows, rows, replace=False)),
        (models.most_probable_number, rng.binomial(5, -np.expm1(-40 * amounts)), 5, amounts),
        (models.exponential, rng.exponential(size=rows), rng.random(rows) < 0.8),
        (models.geometric, rng.geometric(0.2, rows), rng.random(rows) < 0.8),
        (models.weighted_mean, values, errors),
        (models.cluster_parallax, values, errors),
        (models.von_mises, rng.vonmises(3, 2, rows)),
        (models.dirichlet, shares),
        (models.dirichlet_multinomial, rng.multinomial(500, shares)),
    ):
        timed(declare.__name__, fit, declare, *data)
    multiples = {f"kind {k}": k + 1 for k in range(rows // 500)}
    counts = dict.fromkeys([" or ".join(multiples), "rest"], rows)
    timed("merged_categories", fit, models.merged_categories, counts, multiples)


def regressions(timed, scale, rng, folder):
    rows = int(10_000 * scale)
    table = pd.DataFrame(rng.normal(size=(rows, 5)), columns=list("abcde"))
    table["site"] = rng.choice(list("pqrstuvw"), rows)
    outcome, times = rng.random(rows) < expit(table["a"]), rng.weibull(1.5, rows)
    lifetimes = np.minimum(times, 1.5), times < 1.5, table
    timed("logistic", fit, models.logistic, table, outcome)
    timed("survival", fit, models.survival, *lifetimes)
    compare = partial(bw.compare, draws=250, random_seed=1, progressbar=False)
    result = compare(models.logistic(table[:500], outcome[:500]))
    timed("predict_probability", models.predict_probability, result, table)
    result = compare(models.survival(*(column[:500] for column in lifetimes)))
    grid = np.linspace(0, 2, rows // 50)
    timed("survival_curve", models.survival_curve, result, grid, table.iloc[0].to_dict())
    table.assign(time=times).to_csv(folder / "points.csv")
    table.assign(time=times).to_csv(folder / "commas.csv", sep=";", decimal=",")
    timed("read_table", models.read_table, folder / "points.csv", ["time"])
    timed("read_table, decimal commas", models.read_table, folder / "commas.csv", ["time"])


def signals(timed, scale, rng, folder):
    rows = int(2000 * scale)
    for name, t in (("tone", np.arange(rows)), ("tone, uneven", rng.uniform(0, rows, rows))):
        timed(name, fit, models.tone, np.cos(0.7 * t) + rng.normal(size=rows), t)
    pulse = np.hanning(50) * np.cos(np.arange(50))
    echo = np.pad(pulse, (rows // 3, rows - rows // 3 - 50)) + rng.normal(0, 0.3, rows)
    timed("pulse_delay", fit, models.pulse_delay, echo, pulse)


def mixtures(timed, scale, rng, folder):
    rows = int(2000 * scale)
    points = rng.normal(size=(rows, 2)) + 4 * rng.integers(3, size=(rows, 1))
    timed("mixture.model, 1 variable", fit, mixture.model, points[:, 0], 3)
    found = timed("mixture.model, 2 variables", fit, mixture.model, points, 3)
    timed("mixture.responsibilities", mixture.responsibilities, found.estimate, points)
    timed("mixture.choose, 1 to 4", partial(mixture.choose, progressbar=False), points, range(1, 5))


def chains(timed, scale, rng, folder):
    steps = int(3000 * scale)
    states = np.cumsum(rng.random(steps) < 0.02) % 2
    counts = rng.poisson(2 + 5 * states)
    bases = "".join(np.array(list("ATCG"))[rng.integers(2, size=steps) + 2 * (counts > 4)])
    found = timed("hmm.model, Poisson", fit, hmm.model, counts, 2, "poisson")
    timed("hmm.model, normal", fit, hmm.model, rng.normal(3 * states), 2, "normal")
    timed("hmm.model, categorical", fit, hmm.model, bases, 2, "categorical")
    timed("hmm.model, sequences of 10", fit, hmm.model, list(counts.reshape(-1, 10)), 2, "poisson")
    for decode in (hmm.viterbi, hmm.state_probabilities, hmm.loglik_by_start):
        timed(f"hmm.{decode.__name__}", decode, found.estimate, counts)


def images(timed, scale, rng, folder):
    """Ten times the pixels, at the same angles."""
    side = round(40 * scale**0.5)
    image = timed("pet.phantom", pet.phantom, side)
    lines = timed("pet.projector", pet.projector, side, 180)
    np.savetxt(folder / "scan.csv", rng.poisson(lines @ image.ravel()).reshape(180, -1), "%d", ",")
    counts = timed("pet.read", pet.read, folder / "scan.csv")
    timed("pet.model, 50 MLEM steps", lambda: bw.iterate(pet.model(counts, side), steps=50))
    side = round(10 * scale**0.5)
    counts = rng.poisson(5 * pet.projector(side, 60) @ pet.phantom(side).ravel()).reshape(60, -1)
    timed("pet.model, exact MLE", fit, pet.model, counts, side)


def random_tree(taxa, rng):
    parts = [f"t{k}" for k in range(taxa)]
    while len(parts) > 1:
        pair = [parts.pop(rng.integers(len(parts))) for _ in range(2)]
        parts.append(f"({','.join(f'{part}:{rng.uniform(0.01, 0.1):.3f}' for part in pair)})")
    return f"{parts[0]};"


def trees(timed, scale, rng, folder):
    for more, taxa, sites in (("sites", 10, 1000 * scale), ("taxa", max(8 * scale, 4), 500)):
        simulate = partial(phylogeny.simulate, gamma_shape=0.8)
        name = f"phylogeny.{{}}, more {more}".format
        alignment = timed(name("simulate"), simulate, random_tree(int(taxa), rng), int(sites))
        path = folder / "aligned.fasta"
        path.write_text("".join(f">{taxon}\n{text}\n" for taxon, text in alignment.items()))
        timed(name("read"), phylogeny.read, path)
        found = timed(name("search"), partial(phylogeny.search, progressbar=False), path)
        timed(name("model"), fit, phylogeny.model, path, found.tree)
    timed("Search.plot", lambda: found.plot().savefig(folder / "tree.png"))


def timed(seconds, scale, name, function, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments)
    seconds.setdefault(name, {})[f"{scale}x"] = time.perf_counter() - wall
    seconds[name][f"{scale}x CPU"] = time.process_time() - cpu
    return result


GROUPS = [classics, regressions, signals, mixtures, chains, images, trees]
warnings.simplefilter("ignore", bw.BothwaysWarning)
seconds = {}
for group in [group for group in GROUPS if group.__name__ in sys.argv[1:]] or GROUPS:
    # The first, small round pays for imports and compiling, and is not reported.
    for record, scale in (({}, 0.25), (seconds, 1), (seconds, 10)):
        with tempfile.TemporaryDirectory() as name:
            group(partial(timed, record, scale), scale, np.random.default_rng(0), Path(name))
print(pd.DataFrame(seconds).T[["1x", "10x", "1x CPU", "10x CPU"]].round(2).to_string())
