"""PET reconstruction: when the most likely image is not the best."""

import numpy as np
import pandas as pd
from story import Story

import bothways as bw
from bothways.models import pet
from bothways.models.canvas import canvas

story = Story(
    __doc__, data="a sinogram with no header: a row of counts for each angle over half a turn"
)
rng = np.random.default_rng(9)


def scan(size, angles, total):
    """A true image, and its simulated counts by angle and bin."""
    lines = pet.projector(size, angles)
    truth = pet.phantom(size) * total / (lines @ pet.phantom(size).ravel()).sum()
    return truth, rng.poisson(lines @ truth.ravel()).reshape(angles, -1)


def gallery(images, top):
    figure, axes = canvas(1, len(images), (2.5, 2.7))
    for one, (title, image) in zip(axes, images.items(), strict=True):
        side = round(np.sqrt(np.size(image)))
        shown = one.imshow(
            np.reshape(image, (side, side)),
            cmap="magma",
            vmin=0,
            vmax=None if "sd" in title else top,
        )
        one.set_title(title, fontsize=10)
        one.set_axis_off()
        figure.colorbar(shown, shrink=0.6)
    return figure


def error(image, truth):
    return np.linalg.norm(np.ravel(image) - truth.ravel()) / np.linalg.norm(truth)


truth, counts = scan(128, 180, 1e6)
if story.options.data:
    truth, counts = None, pet.read(story.options.data)
size = 128 if truth is not None else counts.shape[1]
path = bw.iterate(pet.model(counts, size, background=0 if truth is not None else 1e-6), steps=400)
images = {f"MLEM step {step}": path["activity"].values[step] for step in (5, 20, 400)}
steps = (
    pd.DataFrame({"loglik": path["loglik"].values}).rename_axis("step").iloc[[1, 5, 20, 100, 400]]
)
if truth is not None:
    steps["error"] = [error(path["activity"].values[step], truth) for step in steps.index]
story.tell(
    "Noise grows while the likelihood rises",
    f"From {story.options.data}."
    if story.options.data
    else "A million simulated counts from a made-up head of 128 by 128 pixels.",
    """Every MLEM step raises the likelihood. The early ones find the structure, and the later ones fit
    the Poisson noise.""",
    table=steps,
    figure=gallery(
        images if truth is None else {"truth": truth, **images}, 1.3 * images["MLEM step 20"].max()
    ),
)

truth, counts = scan(32, 48, 4e4)
result = bw.compare(pet.model(counts, 32), **story.sampling)
mle, draws = result.mle.estimate["activity"].values, result.posterior["posterior"]["activity"]
mean, sd = draws.mean(("chain", "draw")).values, draws.std(("chain", "draw")).values
story.tell(
    "A smoothness prior",
    f"""On a simulated scan of 32 by 32 pixels, the exact MLE sets {np.sum(mle == 0)} pixels to zero, and
    its relative error is {error(mle, truth):.2f}. With a prior that neighbours are alike, the posterior
    mean's is {error(mean, truth):.2f}. It needs no rule for when to stop, and it says how sure each
    pixel is.""",
    f"Posterior: {result.posterior.attrs['sampler']}. {result.posterior.attrs['diagnostics']}",
    figure=gallery(
        {"truth": truth, "MLE": mle, "posterior mean": mean, "posterior sd": sd}, 1.3 * truth.max()
    ),
)
story.finish(result)
