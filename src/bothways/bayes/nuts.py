"""NUTS through nutpie, on a density that is already compiled."""

import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from multiprocessing import RawArray
from typing import Any, Literal

import numpy as np
import nutpie
import xarray as xr
from nutpie.compiled_pyfunc import from_pyfunc
from threadpoolctl import threadpool_limits

from bothways.arrays import Array
from bothways.errors import BothwaysError, require_choice, require_count, require_probability
from bothways.forking import can_fork, forked, usable_cores
from bothways.numerics.objective import Evaluate
from bothways.progress import progress

_SECONDS_OF_OVERHEAD = 3e-5

type Sampler = Literal["auto", "nuts", "laplace"]


@dataclass(frozen=True)
class Settings:
    draws: int = 1000
    tune: int | None = None
    chains: int = 4
    cores: int | None = None
    target_accept: float | None = None
    sampler: Sampler = "auto"

    def __post_init__(self) -> None:
        require_choice("sampler", self.sampler, ["auto", "nuts", "laplace"])
        require_count("draws", self.draws, 10)
        require_count("chains", self.chains)
        require_count("tune", 1 if self.tune is None else self.tune)
        require_count("cores", 1 if self.cores is None else self.cores)
        require_probability(
            "target_accept", 0.8 if self.target_accept is None else self.target_accept
        )


@dataclass(frozen=True)
class Geometry:
    """Where the chains start, and coordinates in which the density is roughly round."""

    centres: list[Array]
    basis: Array | None
    """From the curvature at the mode; None where there is no useful mode."""
    walls: Array | None = None
    """The side on which the density ends at the first centre, for coordinates where it does."""


def _by_distance_from_walls(
    evaluate: Evaluate,
    geometry: Geometry,
    settings: Settings,
    rng: np.random.Generator,
    progressbar: bool,
) -> tuple[Array, xr.Dataset]:
    """Sample the log of the distance from each wall, which a trajectory then never hits."""
    assert geometry.walls is not None
    origin, walled = geometry.centres[0], geometry.walls != 0
    wall, side = origin[walled], geometry.walls[walled]

    def unfolded(u: Array) -> Array:
        x = u.copy()
        x[..., walled] = wall - side * np.exp(u[..., walled])
        return x

    def folded(u: Array) -> tuple[float, Array]:
        value, gradient = evaluate(unfolded(u))
        gradient = gradient.copy()
        gradient[walled] = 1 - side * np.exp(u[walled]) * gradient[walled]
        return value + u[walled].sum(), gradient

    start = origin.copy()
    start[walled] = np.log(0.02 * np.maximum(np.abs(wall), 1e-2))
    u, stats = nuts(folded, Geometry([start], None), settings, rng, progressbar)
    return unfolded(u), stats.assign(logp=stats["logp"] - u[..., walled].sum(axis=-1))


def _is_slow(log_density: Evaluate, size: int, settings: Settings) -> bool:
    """Whether the chains will take long enough to repay starting processes."""
    seconds = min(timeit.repeat(lambda: log_density(np.zeros(size)), number=1, repeat=2))
    return 5 * settings.chains * settings.draws * (seconds + _SECONDS_OF_OVERHEAD) > 0.5


def _run_chain(
    target: Any, settings: Settings, tune: int, whitened: bool, seed: int
) -> tuple[Array, xr.Dataset]:
    sampler = nutpie.sample(
        target,
        draws=settings.draws,
        tune=tune,
        chains=1,
        cores=1,
        seed=seed,
        target_accept=settings.target_accept or (0.8 if whitened else 0.9),
        save_warmup=False,
        progress_bar=False,
        blocking=False,
    )
    try:
        tree = sampler.wait()
    except RuntimeError as error:
        raise BothwaysError(f"NUTS could not run: {error}. Pass initvals.") from error
    except KeyboardInterrupt:
        # Left to itself nutpie would return the unfinished chain as a result.
        sampler.cancel()
        raise
    return tree["posterior"]["u"].values[0], tree["sample_stats"].to_dataset()


def nuts(
    evaluate: Evaluate,
    geometry: Geometry,
    settings: Settings,
    rng: np.random.Generator,
    progressbar: bool = False,
) -> tuple[Array, xr.Dataset]:
    """Draws of shape (chain, draw, coordinate), and the sampler's statistics."""
    if geometry.walls is not None:
        return _by_distance_from_walls(evaluate, geometry, settings, rng, progressbar)
    origin, size = geometry.centres[0], len(geometry.centres[0])
    whitened = geometry.basis is not None
    basis = geometry.basis if geometry.basis is not None else np.zeros((0, 0))
    tune = settings.tune or (150 if whitened else 500)

    @np.errstate(all="ignore")
    def log_density(u: Array) -> tuple[float, Array]:
        value, gradient = evaluate(origin + (basis @ u if whitened else u))
        return value, gradient @ basis if whitened else np.ascontiguousarray(gradient)

    def start(seed: int) -> Array:
        own = np.random.default_rng(seed)
        offset = geometry.centres[own.integers(len(geometry.centres))] - origin
        offset = np.linalg.solve(basis, offset) if whitened else offset
        # Wider than the posterior, so that R-hat can tell chains that have not mixed.
        for spread in np.geomspace(2.0 if whitened else 1.0, 1e-9, 20):
            u = offset + spread * own.uniform(-1, 1, size)
            if log_density(u)[0] > log_density(offset)[0] - (20 * size if whitened else np.inf):
                return u
        return offset

    seeds, made = rng.integers(2**63, size=settings.chains).tolist(), RawArray("q", settings.chains)

    def chain(k: int, shown: Callable[[], None] = lambda: None) -> tuple[Array, xr.Dataset]:
        def keep(u: Array) -> dict[str, Array]:
            made[k] += 1
            shown()
            return {"u": u.copy()}

        target = from_pyfunc(
            size,
            lambda: log_density,
            lambda *_: keep,
            [np.dtype("float64")],
            [(size,)],
            ["u"],
            make_initial_point_fn=start,
        )
        return _run_chain(target, settings, tune, whitened, seeds[k])

    # One BLAS thread each: the chains already share the cores, and sums stay reproducible.
    with (
        progress("Sampling", settings.chains * (tune + settings.draws), progressbar) as advance,
        threadpool_limits(1),
    ):
        workers = min(settings.cores or usable_cores(), settings.chains)
        if workers > 1 and can_fork() and (settings.cores or _is_slow(log_density, size, settings)):
            jobs = [partial(chain, k) for k in range(settings.chains)]
            found = forked(jobs, workers, lambda: advance(done=sum(made)))
        else:
            found = [chain(k, advance) for k in range(settings.chains)]
    u, stats = (
        np.array([draws for draws, _ in found]),
        xr.concat([own for _, own in found], "chain"),
    )
    return origin + (u @ basis.T if whitened else u), stats.assign_coords(
        chain=range(settings.chains)
    )
