"""A tone in noise, and the delay of an echo: likelihoods with many peaks."""

import numpy as np
import pandas as pd
from scipy.signal import periodogram
from story import Story

import bothways as bw
from bothways.models import pulse_delay, tone
from bothways.models.canvas import BLACK, GREY, canvas

story = Story(__doc__, data="a table with a column called signal, evenly sampled")
rng, t = np.random.default_rng(6), np.arange(128)
example = pd.DataFrame({"signal": np.cos(2 * np.pi * 0.123 * t + 1) + rng.normal(size=128)})
signal = story.table(
    example, "128 simulated samples: frequency 0.123, gain 1 and phase 1, in noise of sd 1."
)["signal"]

result = story.compare(tone(signal))
best, n = {name: float(value) for name, value in result.mle.estimate.items()}, len(signal)
figure, (wave, peaks) = canvas(1, 2, (4.8, 3.2))
fine = np.linspace(0, min(n, 128), 1000)
wave.plot(signal.to_numpy()[:128], ".", color=GREY)
wave.plot(
    fine,
    best["offset"] + best["gain"] * np.cos(2 * np.pi * best["frequency"] * fine + best["phase"]),
)
wave.set(xlabel="sample", ylabel="signal")
peaks.plot(*periodogram(signal, nfft=16 * n), linewidth=0.9)
peaks.axvline(best["frequency"], color=BLACK, linestyle=":", linewidth=1)
peaks.set(xlabel="frequency (cycles per sample)", ylabel="power, which the likelihood follows")
bound = np.sqrt(24 / (n * (n**2 - 1))) * best["sigma"] / (2 * np.pi * best["gain"])
story.tell(
    "One peak among dozens",
    f"""A climb from a poor start ends on a side lobe, so the search starts from a fine periodogram.
    No unbiased estimate of the frequency can vary less, over repeated samples, than the Cramér-Rao
    bound, here about {bound:.3g}. The standard error, {float(result.mle.se["frequency"]):.3g}, comes
    from the curve of this one sample's peak, and may fall on either side of it. Where one peak stands
    this clear, the posterior agrees: its sd is {result.summary().loc["frequency", "sd"]:.3g}.""",
    figure=figure,
)

samples = np.arange(24)
pulse, echo = (
    np.hanning(24) * np.cos(2 * np.pi * (0.02 + 0.006 * samples) * samples),
    rng.normal(0, 0.25, 200),
)
echo[71:95] += pulse
delay = bw.compare(pulse_delay(echo, pulse), **story.sampling)
story.tell(
    "The delay of a known pulse",
    """A simulated chirp comes back after 71 samples. The MLE is the matched filter's peak, found
    between samples too. These are the maxima that the search met, and both answers:""",
    "; ".join(
        f"delay {row.delay:.1f}, log-likelihood {row.loglik:.1f}"
        for row in delay.mle.maxima.head(4).itertuples()
    )
    + ".",
    table=delay.summary()[["mle", "se", "mean", "sd", "r_hat"]],
)
story.finish(result)
