"""Models of a known kind of signal in white noise. Their likelihoods have many peaks."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import fft
from scipy.signal import correlate, find_peaks, lombscargle

import bothways as bw
from bothways.arrays import Array
from bothways.errors import BothwaysError
from bothways.models.inputs import same_rows, vector
from bothways.models.kernel import Kernel
from bothways.models.priors import Priors, declaring

_OVERSAMPLING, _PEAKS_TRIED = 8, 8
_MOST_UNEVEN_WORK = 1e9


def _samples(signal: Any) -> Array:
    values = vector(signal, "signal")
    if len(values) < 6 or not values.std():
        raise BothwaysError("'signal' needs at least six samples, not all the same.")
    return values


def _highest(heights: Array) -> Array:
    tops = find_peaks(np.pad(heights, 1, constant_values=-np.inf))[0] - 1
    return tops[np.argsort(-heights[tops])[:_PEAKS_TRIED]]


def _strongest_frequencies(times: Array, values: Array, highest: float) -> Array:
    """From a periodogram finer than its peaks are wide."""
    steps = np.diff(times)
    if np.allclose(steps, steps[0]):
        grid = fft.rfftfreq(_OVERSAMPLING * len(values), abs(steps[0]))
        power = np.abs(fft.rfft(values - values.mean(), _OVERSAMPLING * len(values)))
    else:
        count = _OVERSAMPLING * highest * np.ptp(times)
        if count * len(times) > _MOST_UNEVEN_WORK:
            raise BothwaysError(
                f"Uneven 'times' this many need a max_frequency below {highest:.3g}."
            )
        grid = np.linspace(0, highest, int(count) + 3)[1:]
        parts = np.array_split(grid, 1 + int(count * len(times) / 2e6))
        power = np.concatenate(
            [lombscargle(times, values, 2 * np.pi * part, floating_mean=True) for part in parts]
        )
    inside = (grid > 0) & (grid < highest)
    return grid[inside][_highest(power[inside])] if inside.any() else np.array([highest / 2])


def tone(
    signal: Any, times: Any = None, *, max_frequency: float | None = None, priors: Priors = None
) -> pm.Model:
    """``offset + gain * cos(2π frequency t + phase)`` plus noise of sd ``sigma``.

    t counts from the first of ``times``, which by default are 0, 1, 2 and so on. The frequency is
    sought up to half the usual sampling rate, above which tones alias, or up to ``max_frequency``.
    """
    same_rows(signal=signal, times=times)
    values = _samples(signal)
    t = np.arange(len(values), dtype=float) if times is None else vector(times, "times")
    t, spread = t - t.min(), values.std()
    if not t.any() or not (max_frequency is None or max_frequency > 0):
        raise BothwaysError("'times' must not all be the same, and max_frequency must be positive.")
    highest, starts = max_frequency or 0.5 / np.median(np.diff(np.unique(t))), []
    for frequency in _strongest_frequencies(t, values, highest):
        waves = np.column_stack(
            [np.ones(len(t)), np.cos(2 * np.pi * frequency * t), np.sin(2 * np.pi * frequency * t)]
        )
        level, a, b = fitted = np.linalg.lstsq(waves, values)[0]
        noise = max(np.std(values - waves @ fitted), 1e-6 * spread)
        starts.append([frequency, np.hypot(a, b), np.arctan2(-b, a), level, noise])
    defaults = {
        "frequency": pm.Uniform.dist(0, highest),
        "gain": pm.HalfNormal.dist(5 * spread),
        "phase": pm.VonMises.dist(0, 1e-9),
        "offset": pm.Normal.dist(values.mean(), 5 * spread),
        "sigma": pm.HalfNormal.dist(5 * spread),
    }
    with declaring(priors) as (model, parameter):
        frequency, gain, phase, offset, sigma = (
            bw.annotate(parameter(name, prior, initval=own[0]), starts=list(own))
            for (name, prior), own in zip(defaults.items(), np.transpose(starts), strict=True)
        )
        pm.Deterministic("period", 1 / frequency)
        pm.Normal(
            "signal",
            offset + gain * pt.cos(2 * np.pi * frequency * t + phase),
            sigma,
            observed=values,
        )
    return model


def _shifting(pulse: Array, length: int) -> Kernel:
    """The pulse at any delay, between samples too, by a phase ramp on its spectrum."""
    padded = 2 * (length + len(pulse)) + 1
    spectrum, ramp = fft.rfft(pulse, padded), -2j * np.pi * fft.rfftfreq(padded)

    def forward(_: Array, delay: Array) -> tuple[Array, Array]:
        shifted = spectrum * np.exp(ramp * delay)
        return fft.irfft(shifted, padded)[:length], fft.irfft(shifted * ramp, padded)[:length]

    return Kernel(length, forward, lambda weights, slopes, *_: [weights @ slopes])


def pulse_delay(signal: Any, pulse: Any, *, priors: Priors = None) -> pm.Model:
    """The ``delay``, in samples, and the positive ``gain`` of a known pulse in noise of sd ``sigma``."""
    values, shape = _samples(signal), vector(pulse, "pulse")
    if len(shape) >= len(values) or not shape.any():
        raise BothwaysError(
            f"'pulse' must be shorter than the signal's {len(values)} samples, and not all zero."
        )
    fine = correlate(values, shape, "valid") / (shape @ shape)
    lags, spread, latest = _highest(fine), np.sqrt(np.mean(values**2)), len(fine) - 1
    usual = spread * np.sqrt(len(values) / (shape @ shape))
    with declaring(priors) as (model, parameter):
        delays, gains = np.clip(lags, 0.1, latest - 0.1), np.maximum(fine[lags], 1e-3 * usual)
        delay = bw.annotate(
            parameter("delay", pm.Uniform.dist(0, latest), initval=delays[0]), starts=list(delays)
        )
        gain = bw.annotate(
            parameter("gain", pm.HalfNormal.dist(3 * usual), initval=gains[0]), starts=list(gains)
        )
        sigma = parameter("sigma", pm.HalfNormal.dist(5 * spread), initval=spread)
        pm.Normal("signal", gain * _shifting(shape, len(values))(0, delay), sigma, observed=values)
    return model
