"""Prior, likelihood and posterior on one axis."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from arviz_plots import PlotCollection

from bothways.arrays import Array, Point
from bothways.plots.panels import BLACK, BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY, Panel, draw_panels, steps, upright

_STYLES = {
    "prior": (ORANGE, "dashed"),
    "likelihood": (BLUE, "dashdot"),
    "posterior": (GREEN, "solid"),
    "profile likelihood": (GREY, "dotted"),
    "MLE": (BLACK, "solid"),
}
_PRIOR_COLOURS = (GREEN, ORANGE, PURPLE, SKY, RED, GREY)


def relative(x: Array, log_heights: Array) -> Array:
    """Heights with their peak at one. A density that is infinite at an edge runs off the top."""
    finite = np.isfinite(log_heights)
    if not finite.any():
        return np.full(len(x), np.nan)
    inner = finite & (np.abs(x - (x[0] + x[-1]) / 2) < 0.49 * np.ptp(x))
    peak, inner_peak = log_heights[finite].max(), log_heights[inner].max(initial=-np.inf)
    ends = log_heights[finite][[0, 1, -1, -2]] if finite.sum() > 50 else np.zeros(4)
    spiked = max(ends[0] - ends[1], ends[2] - ends[3]) > 1 and inner_peak > peak - 8
    heights = np.exp(log_heights - (inner_peak if spiked else peak))
    return np.where(heights > 1.15, np.nan, heights)


def _title(mle: float) -> str:
    if np.isnan(mle):
        return "no MLE: not identified"
    return f"no finite MLE ({mle:+})" if np.isinf(mle) else ""


def _single(label: str, belief: Point) -> Panel:
    x, mle = belief["x"], float(belief["mle"])
    lines = {name: (x, relative(x, belief[name])) for name in ("prior", "likelihood", "posterior")}
    lines = {name: curve for name, curve in lines.items() if np.isfinite(curve[1]).any()}
    if len(belief["profile_x"]) > 1:
        lines["profile likelihood"] = belief["profile_x"], np.exp(belief["profile"])
    if np.isfinite(mle):
        lines["MLE"] = upright(mle, 1.08)
    # The draws, scaled to the area under the posterior curve: the sampler's check on the product.
    edges, density = belief["bin_edges"], belief["bin_density"]
    area = 1 / density.max()
    if "posterior" in lines:
        heights = np.nan_to_num(lines["posterior"][1])
        area = heights.sum() if belief["integer"] and np.ptp(x) == len(x) - 1 else np.trapezoid(heights, x)
    band = steps(edges, np.minimum(density * area, 1.3))
    dots = {n: lines[n] for n in ("prior", "likelihood", "posterior") if n in lines and belief["integer"] and len(x) <= 40}
    return Panel(label, lines, {"posterior": band}, dots, x_label=label, title=_title(mle), y_ticks={})


def belief_plot(beliefs: Mapping[str, Point], **options: Any) -> PlotCollection:
    return draw_panels([_single(label, belief) for label, belief in beliefs.items()], _STYLES, point_style={"size": 14}, **options)


def priors_plot(by_prior: Mapping[str, Mapping[str, Point]], **options: Any) -> PlotCollection:
    """Several analyses of the same data: the first one's likelihood, and each prior and posterior."""
    styles = {"likelihood": _STYLES["likelihood"], "MLE": _STYLES["MLE"]}
    for k, name in enumerate(by_prior):
        colour = _PRIOR_COLOURS[k % len(_PRIOR_COLOURS)]
        styles |= {f"prior: {name}": (colour, "dashed"), f"posterior: {name}": (colour, "solid")}
    panels = []
    for label, first in next(iter(by_prior.values())).items():
        own = _single(label, first)
        lines = {source: own.lines[source] for source in ("likelihood", "MLE") if source in own.lines}
        for name, beliefs in by_prior.items():
            x = beliefs[label]["x"]
            lines |= {f"{kind}: {name}": (x, relative(x, beliefs[label][kind])) for kind in ("prior", "posterior")}
        panels.append(Panel(label, lines, x_label=label, title=own.title, y_ticks={}))
    return draw_panels(panels, styles, **options)
