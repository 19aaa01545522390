"""Run a calculation on many data sets drawn from the model."""

from collections.abc import Callable

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs, wrap_non_picklable_objects

from bothways.arrays import Array, Point, Seed
from bothways.errors import BothwaysError
from bothways.likelihood.problem import Problem
from bothways.progress import progress

type Task = Callable[[Problem, np.random.Generator], Array]


@np.errstate(all="ignore")
def _batch(
    problem: Problem, truth: Point, task: Task, shape: tuple[int, ...], seeds: list[int]
) -> Array:
    results = np.full((len(seeds), *shape), np.nan)
    for k, seed in enumerate(seeds):
        rng = np.random.default_rng(seed)
        simulated = problem.with_observations(problem.simulate(rng, truth))
        try:
            results[k] = task(simulated, rng)
        except BothwaysError:
            continue
    return results


def replicate(
    problem: Problem,
    x: Array,
    task: Task,
    shape: tuple[int, ...],
    count: int,
    random_seed: Seed,
    progressbar: bool,
) -> Array:
    """``task``'s result for each of ``count`` data sets drawn at ``x``; NaN where it failed.

    Each data set has its own seed, so the results do not depend on how joblib shares them out.
    """
    seeds = np.random.default_rng(random_seed).integers(2**63, size=count).tolist()
    truth = problem.parameters_at(x)
    with progress("Simulating and refitting", count, progressbar) as advance:
        # The first runs here, so that workers receive the programs already built.
        results = [_batch(problem, truth, task, shape, seeds[:1])]
        workers = effective_n_jobs(None)
        size = 10 if workers == 1 else count // (4 * workers) + 1
        # PyMC's variables carry methods that loky's own pickler cannot take apart.
        work = wrap_non_picklable_objects(lambda own: _batch(problem, truth, task, shape, own))
        batches = (delayed(work)(seeds[k : k + size]) for k in range(1, count, size))
        for batch in Parallel(return_as="generator")(batches):
            results.append(batch)
            advance(len(batch))
    return np.concatenate(results)
