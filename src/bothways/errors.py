"""The errors and warnings that bothways raises on purpose."""

from collections.abc import Iterable, Mapping
from typing import Any


class BothwaysError(Exception):
    """A deliberate refusal. The message names the cause and the remedy."""


class ConvergenceError(BothwaysError):
    """A search ended without reaching a maximum, so there is no number to give."""


class BetterMaximumError(ConvergenceError):
    """A profile met a higher likelihood than the fit's; ``initvals`` holds that point."""

    def __init__(self, message: str, initvals: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.initvals = initvals


class BothwaysWarning(UserWarning):
    """Base class of the warnings that bothways gives."""


class EstimateWarning(BothwaysWarning):
    """Part of the maximum-likelihood estimate does not exist."""


class SamplingWarning(BothwaysWarning):
    """The posterior draws failed a convergence check."""


def listed(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message, without letting a long vector flood it."""
    texts = [str(name) for name in names]
    if len(texts) > most:
        return f"{', '.join(texts[:most])} and {len(texts) - most} more"
    return ", ".join(texts) or "none"


def require_choice(argument: str, value: object, choices: Iterable[object]) -> None:
    allowed = list(choices)
    if value not in allowed:
        raise BothwaysError(f"{argument} is {value!r}; choose from {listed(map(repr, allowed))}.")


def require_probability(argument: str, value: float) -> None:
    if not 0 < value < 1:
        raise BothwaysError(f"{argument} is {value!r}; give a probability between 0 and 1.")


def require_count(argument: str, value: int, least: int = 1) -> None:
    if not hasattr(value, "__index__") or value < least:
        raise BothwaysError(f"{argument} is {value!r}; give a whole number of at least {least}.")
