"""Simulated data for the mixed models whose answers come from lme4."""

import numpy as np
from scipy.special import expit


def crossed():
    rng = np.random.default_rng(11)
    subject, item = np.repeat(np.arange(24), 10), np.tile(np.arange(10), 24)
    x = rng.normal(size=240)
    eta = 0.3 + 0.7 * x + rng.normal(0, 0.9, 24)[subject] + rng.normal(0, 0.6, 10)[item]
    y, correct = eta + rng.normal(0, 0.8, 240), rng.binomial(1, expit(eta))
    return {"subject": subject, "item": item, "x": x, "y": y, "correct": correct}


def slopes():
    rng = np.random.default_rng(12)
    group, x = np.repeat(np.arange(25), 8), np.tile(np.linspace(-1, 1, 8), 25)
    effects = rng.normal(size=(25, 2)) @ np.array([[0.6, 0.25], [0, 0.4]])
    eta = 1.2 + 0.5 * x + effects[group, 0] + effects[group, 1] * x
    y, count = eta + rng.normal(0, 0.5, 200), rng.poisson(np.exp(eta))
    return {"group": group, "x": x, "y": y, "count": count}


def nested():
    rng = np.random.default_rng(13)
    room = np.repeat(np.arange(180), 4)
    school = room // 6
    y = 50 + rng.normal(0, 4, 30)[school] + rng.normal(0, 2, 180)[room] + rng.normal(0, 5, 720)
    return {"school": school, "room": room, "y": y}
