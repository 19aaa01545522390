"""LOD scores, their maxima, and the posterior probability of linkage, marker by marker."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from bothways.arrays import Array
from bothways.errors import BothwaysError, require_probability
from bothways.models.linkage.engine import Engine
from bothways.models.linkage.mendel import refuse_impossible
from bothways.models.linkage.penetrance import Penetrances
from bothways.models.linkage.study import Study
from bothways.progress import progress

type Markers = str | Sequence[str] | None
type Score = Callable[[Array], Array]

USUAL_THETAS = (0.0, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4)
_NOTHING = 1e-10
_NUMBERS_AT_ONCE = 2_000_000


def log_ratios(
    engine: Engine, r: Array, advance: Callable[[int], None] = lambda markers: None
) -> Array:
    """By (marker, family, setting), under the study's own disease model: log L(r) - log L(1/2)."""
    r = np.concatenate([r, np.full((*r.shape[:-1], 1), 0.5)], axis=-1)
    found = engine(
        engine.weights(engine.study.disease_model().penetrances[None]), r, advance=advance
    )
    refuse_impossible(engine, found[..., -1])
    return found[..., :-1] - found[..., -1:]


def _thetas(values: Any, name: str) -> Array:
    thetas = pd.to_numeric(pd.Series(np.ravel(values)), errors="coerce").to_numpy(float)
    if not (thetas.size and np.all((thetas >= 0) & (thetas <= 0.5))):
        raise BothwaysError(f"{name} must be recombination fractions from 0 to 0.5; got {values}.")
    return thetas


def _statuses(study: Study, places: Array, informative: Array) -> Array:
    blanked = (
        study.blanked["marker"].value_counts().reindex(study.markers.index[places], fill_value=0)
    )
    words = [
        [f"blanked in {n} of {len(study.families)} families"] * bool(n)
        + ["uninformative"] * (not useful)
        if n or not useful
        else ["ok"]
        for n, useful in zip(blanked, informative, strict=True)
    ]
    return np.array([", ".join(own) for own in words])


def lod_scores(
    study: Study,
    theta: Any = USUAL_THETAS,
    *,
    theta_female: Any = None,
    markers: Markers = None,
    by_family: bool = False,
    progressbar: bool = True,
) -> xr.DataArray:
    """Exact two-point LOD scores, with dimensions (marker, theta) or (marker, family, theta).

    ``theta_female`` gives women their own recombination fraction at each ``theta``. Minus infinity
    at theta = 0 means a certain recombinant. The coordinate ``status`` marks a marker that is
    ``uninformative``, whose zeros are no evidence either way, or was ``blanked`` in some families.
    """
    male, places = _thetas(theta, "theta"), study.places(markers)
    female = male if theta_female is None else _thetas(theta_female, "theta_female")
    if len(female) not in (1, len(male)):
        raise BothwaysError(f"theta has {len(male)} values, but theta_female has {len(female)}.")
    r = np.array(np.broadcast_arrays(male, female))
    # Whether a marker is informative shows only away from one half.
    probed = r if r.max(axis=0).min() < 0.45 else np.hstack([r, [[0.0], [0.0]]])
    lods = np.empty((len(places), len(study.families), probed.shape[1]))
    with progress("Peeling", len(places), progressbar) as advance:
        for mask, engine in Engine.by_chromosome_kind(study, places):
            lods[mask] = log_ratios(engine, probed, advance) / np.log(10)
    status = _statuses(study, places, np.abs(lods).max(axis=(1, 2)) > _NOTHING)
    coords = {
        "marker": study.markers.index[places].tolist(),
        "family": study.families,
        "theta": male,
    }
    scores = xr.DataArray(lods[..., : len(male)], coords, name="lod").assign_coords(
        status=("marker", status)
    )
    scores = scores if theta_female is None else scores.assign_coords(theta_female=("theta", r[1]))
    return (scores if by_family else scores.sum("family", skipna=False)).assign_attrs(
        notes=" ".join(study.notes)
    )


def heterogeneity(ratios: Array, steps: int = 30) -> tuple[Array, Array]:
    """The best linked fraction and its log-likelihood ratio; families are the second axis."""
    excess = np.expm1(np.minimum(ratios, 600))
    low, high = np.zeros_like(excess[:, :1]), np.ones_like(excess[:, :1])
    for _ in range(steps):
        middle = (low + high) / 2
        rising = np.sum(excess / (1 + middle * excess), axis=1, keepdims=True) > 0
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    alpha = np.where(high == 1, 1.0, low)
    with np.errstate(divide="ignore"):
        return alpha[:, 0], np.logaddexp(np.log(alpha) + ratios, np.log1p(-alpha)).sum(axis=1)


def _summed(ratios: Array) -> Array:
    return ratios.sum(axis=1)


def _refined(engine: Engine, grid: Array, ratios: Array, score: Score) -> tuple[Array, Array]:
    """Each marker's best theta, and its families' log ratios there, by zooming in from a grid."""
    rows, thetas = np.arange(len(ratios)), np.tile(grid, (len(ratios), 1))
    for _ in range(3):
        near = np.clip(
            np.argmax(score(ratios), axis=1)[:, None] + np.arange(-1, 2), 0, thetas.shape[1] - 1
        )
        kept, ends = (
            np.take_along_axis(ratios, near[:, None], 2),
            np.take_along_axis(thetas, near, 1),
        )
        inner = np.hstack(
            [np.linspace(ends[:, k], ends[:, k + 1], 5, axis=1)[:, 1:-1] for k in (0, 1)]
        )
        thetas = np.hstack([ends, inner])
        order = np.argsort(thetas, axis=1, kind="stable")
        ratios = np.take_along_axis(
            np.concatenate([kept, log_ratios(engine, inner[:, None])], 2), order[:, None], 2
        )
        thetas = np.take_along_axis(thetas, order, 1)
    best = np.argmax(score(ratios), axis=1)
    return thetas[rows, best], ratios[rows, :, best][..., None]


def _theta_prior() -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights for a prior with 95% of its mass spread evenly below 0.05."""
    parts = [
        (special.roots_legendre(n), low, high, mass)
        for n, low, high, mass in ((14, 0, 0.05, 0.95), (40, 0.05, 0.5, 0.05))
    ]
    nodes = [low + (high - low) * (x + 1) / 2 for (x, _), low, high, _ in parts]
    return np.concatenate(nodes), np.concatenate([mass * w / 2 for (_, w), _, _, mass in parts])


def _by_marker(
    study: Study,
    markers: Markers,
    label: str,
    progressbar: bool,
    columns: Callable[[Engine], dict[str, Any]],
) -> pd.DataFrame:
    """A table of scores, in batches that keep memory flat. An uninformative marker has none."""
    places, parts = study.places(markers), []
    size = int(
        np.clip(_NUMBERS_AT_ONCE / (100 * len(study.families)), 1, max(8, len(places) // 10))
    )
    with progress(label, len(places), progressbar) as advance:
        for start in range(0, len(places), size):
            for _, engine in Engine.by_chromosome_kind(study, places[start : start + size]):
                parts.append(pd.DataFrame(columns(engine), engine.places))
                advance(len(engine.places))
    table = pd.concat(parts).groupby(level=0).first().loc[places]
    informative = table.pop("informative").to_numpy()
    table = table.where(pd.Series(informative, table.index), axis=0).set_axis(
        study.markers.index[places]
    )
    table = pd.concat([study.markers.iloc[places][["chromosome", "position"]], table], axis=1)
    table.attrs = {"notes": " ".join(study.notes)}
    return table.assign(status=_statuses(study, places, informative))


def scan(
    study: Study, *, markers: Markers = None, prior_linked: float = 0.02, progressbar: bool = True
) -> pd.DataFrame:
    """For each marker, under the study's fixed disease model:

    ``max_lod``, ``theta``, ``p_value``
        The highest LOD, where it is, and its p-value for this marker alone (the 50:50 mixture).
    ``hlod``, ``hlod_theta``, ``alpha``
        The same if only a fraction ``alpha`` of families is linked; see :func:`gene_drop_test`.
    ``log10_bayes_ratio``, ``ppl``
        The posterior probability of linkage, by quadrature. The prior is ``prior_linked``, and
        given linkage, theta is below 0.05 with probability 0.95 and uniform on either side.
    """
    require_probability("prior_linked", prior_linked)
    nodes, weights = _theta_prior()
    grid = np.concatenate([[0.0], nodes, [0.5]])

    def columns(engine: Engine) -> dict[str, Any]:
        ratios = np.pad(log_ratios(engine, grid[:-1]), ((0, 0), (0, 0), (0, 1)))
        theta, best = _refined(engine, grid, ratios, _summed)
        top = np.maximum(_summed(best)[:, 0], 0)
        mixed_theta, best = _refined(engine, grid, ratios, lambda own: heterogeneity(own, 14)[1])
        alpha, mixed = (part[:, 0] for part in heterogeneity(best))
        evidence = special.logsumexp(_summed(ratios)[:, 1:-1], b=weights, axis=1)
        return {
            "max_lod": top / np.log(10),
            "theta": np.where(top > _NOTHING, theta, 0.5),
            "p_value": np.where(top > _NOTHING, special.chdtrc(1, 2 * top) / 2, 1.0),
            "hlod": np.maximum(mixed, top) / np.log(10),
            "hlod_theta": np.where(mixed > _NOTHING, mixed_theta, np.nan),
            "alpha": np.where(mixed > _NOTHING, alpha, np.nan),
            "log10_bayes_ratio": evidence / np.log(10),
            "ppl": special.expit(evidence + special.logit(prior_linked)),
            "informative": np.abs(ratios).max(axis=(1, 2)) > _NOTHING,
        }

    return _by_marker(study, markers, "Scanning", progressbar, columns)


def ratios_by_penetrance(
    engine: Engine, tables: Array, thetas: Array, genotypes: Array | None = None
) -> Array:
    """By (marker, family, penetrance, theta); minus infinity where the trait itself is impossible."""
    thetas = np.append(thetas, 0.5)
    found = engine(
        engine.weights(np.repeat(tables, len(thetas), axis=0)),
        np.tile(thetas, len(tables)),
        genotypes,
    )
    found = found.reshape(*found.shape[:2], len(tables), len(thetas))
    refuse_impossible(engine, found[..., -1].max(axis=-1))
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(found[..., -1:]), -np.inf, found[..., :-1] - found[..., -1:])


def mod_scores(study: Study, *, markers: Markers = None, progressbar: bool = True) -> pd.DataFrame:
    """Each marker's LOD maximised over theta and penetrance, on a grid of 23 by 20.

    For the exact maximum at one marker, use ``bw.mle(linkage.model(study, marker))``.
    """
    values, tables = Penetrances(study.disease_model()).grid(20)
    thetas = 0.5 * np.linspace(0, 1, 24)[:-1] ** 1.5

    def columns(engine: Engine) -> dict[str, Any]:
        ratios = ratios_by_penetrance(engine, tables, thetas)
        totals = ratios.sum(axis=1).reshape(len(ratios), -1)
        (f, r), top = np.divmod(totals.argmax(axis=1), len(thetas)), totals.max(axis=1)
        return {
            "mod": np.maximum(top, 0) / np.log(10),
            "theta": np.where(top > _NOTHING, thetas[r], 0.5),
            "penetrance": np.where(top > _NOTHING, values[f], np.nan),
            "informative": np.abs(ratios[:, :, len(values) // 2]).max(axis=(1, 2)) > _NOTHING,
        }

    return _by_marker(study, markers, "Maximising", progressbar, columns)
