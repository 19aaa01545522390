"""What a fitted hidden Markov model says about the states behind some sequences.

``values`` is ``fit.estimate`` or one posterior draw. Several sequences are decoded end to end.
"""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bothways.arrays import Array
from bothways.errors import BothwaysError
from bothways.models.hmm.emissions import Emission, Sequences, log_emission
from bothways.models.hmm.recursions import backward, best_path, forward


def _arguments(values: xr.Dataset, sequences: Any) -> tuple[Array, Array, Array, Array]:
    own = {
        str(name): np.array(variable.values, float, order="C") for name, variable in values.items()
    }
    if (
        "start" not in own
        or own["start"].ndim != 1
        or not all(np.isfinite(array).all() for array in own.values())
    ):
        raise BothwaysError("Pass one finite value of each parameter: fit.estimate, or one draw.")
    emission: Emission = (
        "categorical" if "emission" in own else "poisson" if "rate" in own else "normal"
    )
    symbols = values["symbol"].values.tolist() if "emission" in own else None
    seen = Sequences.checked(sequences, emission, symbols)
    # A rate or a probability of exactly zero has no log, and zero times that is not zero.
    own |= {name: np.maximum(own[name], 1e-300) for name in ("rate", "emission") if name in own}
    return (
        seen.firsts,
        own["start"],
        own["transition"],
        np.ascontiguousarray(log_emission(own, seen.values)),
    )


def viterbi(values: xr.Dataset, sequences: Any) -> Array:
    """The single most probable path of states."""
    return best_path(*_arguments(values, sequences))


def state_probabilities(values: xr.Dataset, sequences: Any) -> pd.DataFrame:
    """The probability of each state at each time, given the whole sequence."""
    arguments = _arguments(values, sequences)
    terms, kept = forward(*arguments)
    return pd.DataFrame(backward(np.ones(len(terms)), kept, *arguments)[2].T).rename_axis(
        columns="state"
    )


def loglik_by_start(values: xr.Dataset, sequences: Any) -> pd.DataFrame:
    """Each sequence's log-likelihood given each first state; ``start`` weights their exponentials."""
    firsts, start, transition, emissions = _arguments(values, sequences)
    with np.errstate(all="ignore"):
        terms = [
            forward(firsts, certain, transition, emissions)[0] for certain in np.eye(len(start))
        ]
    totals = np.add.reduceat(np.array(terms), np.flatnonzero(firsts), axis=1)
    return pd.DataFrame(totals.T).fillna(-np.inf).rename_axis(index="sequence", columns="state")
