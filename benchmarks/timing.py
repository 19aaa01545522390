"""Time two sides of a comparison in turn, in one process."""

import statistics
import time


def timed(job, repeats=3):
    """The first call's seconds, the median of later calls', and the last result."""
    seconds = []
    for _ in range(1 + repeats):
        began = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - began)
    return seconds[0], statistics.median(seconds[1:] or seconds), result


def race(title, ours, peers, repeats=3):
    """Each job returns the figure, such as a log-likelihood, that shows it did the same work."""
    print(f"\n{title}", flush=True)
    times = {}
    for name, job in ours.items():
        first, times[name], figure = timed(job, repeats)
        print(
            f"  {name}: {times[name]:.3g} s (first call {first:.3g} s), {figure:.10g}", flush=True
        )
    for name, job in peers.items():
        _, seconds, figure = timed(job, repeats if repeats > 1 else 0)
        ratios = ", ".join(f"{seconds / own:.2g}x" for own in times.values())
        print(f"  {name}: {seconds:.3g} s, {figure:.10g}; speed-up {ratios}", flush=True)
