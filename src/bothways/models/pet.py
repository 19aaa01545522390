"""Emission tomography: Poisson counts along lines of response through an image."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.sparse
import pytensor.tensor as pt
from scipy import sparse

import bothways as bw
from bothways.arrays import Array
from bothways.errors import BothwaysError, listed, require_count
from bothways.models.inputs import vector
from bothways.models.kernel import observe, sparse_constant
from bothways.models.priors import Priors, declaring

MOST_SIZE = 512
MOST_FOR_NUTS = 400
"""With more pixels, the default posterior is the Laplace approximation."""


def projector(size: int, angles: int, bins: int | None = None) -> sparse.csr_array:
    """The length of each parallel line inside each pixel of a square image.

    Rows are lines, angle by angle over half a turn, one pixel apart. Columns are pixels, row by row
    from the top. At angle 0 the lines are vertical. By default the bins span the diagonal.
    """
    bins = size + 2 * int(np.ceil(0.21 * size)) if bins is None else bins
    for name, value in (("size", size), ("angles", angles), ("bins", bins)):
        require_count(name, value)
    if size > MOST_SIZE or size**2 * angles > 2e8:
        raise BothwaysError(
            f"{size} by {size} pixels at {angles} angles is too many; the limits are {MOST_SIZE} "
            f"and 2e8 in all."
        )
    centres, pixels, blocks = (
        np.arange(size) - (size - 1) / 2,
        np.tile(np.arange(size**2, dtype=np.int32), 2),
        [],
    )
    for angle in np.pi * np.arange(angles) / angles:
        along = (np.cos(angle) * centres - np.sin(angle) * centres[:, None]).ravel() + (
            bins - 1
        ) / 2
        narrow, wide = sorted([max(abs(np.cos(angle)), 1e-6), max(abs(np.sin(angle)), 1e-6)])
        near = np.floor(along) + np.array([[0], [1]])
        # A square's shadow is a trapezium.
        lengths = np.clip(((wide + narrow) / 2 - np.abs(near - along)) / narrow, 0, 1) / wide
        kept = ((lengths > 1e-6) & (near >= 0) & (near < bins)).ravel()
        places = near.ravel()[kept].astype(np.int32), pixels[kept]
        blocks.append(sparse.csr_array((lengths.ravel()[kept], places), (bins, size**2)))
    return sparse.vstack(blocks, "csr")


def _system(matrix: Any, counts: Any, shape: Any) -> tuple[sparse.csr_array, tuple[int, int]]:
    shape = (shape, shape) if isinstance(shape, int) else shape
    if matrix is None:
        if np.ndim(counts) != 2 or not shape or shape[0] != shape[1]:
            raise BothwaysError(
                "Without a matrix, give 'counts' by angle and bin, and the size of a square image "
                "as shape."
            )
        return projector(shape[0], *np.shape(counts)), shape
    matrix = sparse.csr_array(matrix, dtype=float)
    if (bad := ~(np.isfinite(matrix.data) & (matrix.data >= 0))).any():
        raise BothwaysError(
            f"'matrix' must be finite and not negative; see row "
            f"{listed(np.unique(matrix.tocoo().row[bad]))}."
        )
    shape = shape or 2 * (round(matrix.shape[1] ** 0.5),)
    if matrix.shape != (np.size(counts), shape[0] * shape[1]):
        raise BothwaysError(
            f"'matrix' has shape {matrix.shape}, but there are {np.size(counts)} counts and the "
            f"image's shape is {shape}."
        )
    return matrix, shape


def model(
    counts: Any,
    shape: int | tuple[int, int] | None = None,
    *,
    matrix: Any = None,
    background: Any = 0.0,
    roughness: float = 0.7,
    priors: Priors = None,
) -> pm.Model:
    """The ``activity`` of each pixel, row by row, where counts ~ Poisson(matrix @ activity + background).

    ``bw.iterate`` on it is MLEM, at any size. ``bw.mle`` and ``bw.compare`` take up to 5,000 pixels.

    Parameters
    ----------
    counts
        By angle and bin, as for :func:`projector`; or one for each row of your own ``matrix``.
    shape
        The image's size in pixels. With a matrix it is by default square.
    background
        Expected randoms and scatter, on each line or on all.
    roughness
        The prior's scale for the log ratio of neighbouring pixels. Smaller is smoother.
    """
    seen = vector(np.ravel(counts), "counts", "count")
    matrix, shape = _system(matrix, counts, shape)
    extra = vector(np.ravel(background), "background", "non-negative")
    if len(extra) not in (1, len(seen)) or not roughness > 0 or not seen.any():
        raise BothwaysError(
            "Give some counts above 0, a positive roughness, and one background or one for each line."
        )
    crossing, sensitivity = (matrix.sum(axis=1) > 0) | (extra > 0), matrix.sum(axis=0)
    if seen[~crossing].any():
        raise BothwaysError(
            f"Line {listed(np.flatnonzero(~crossing & (seen > 0)))} misses the image, yet has "
            f"counts. Enlarge the image, or give a background."
        )
    if not sensitivity.all():
        raise BothwaysError(
            f"No line crosses pixel {listed(np.flatnonzero(sensitivity == 0))}. Use a smaller image."
        )
    matrix, extra = matrix[crossing], extra[crossing] if len(extra) > 1 else extra[0]
    usual, n_pixels = seen.sum() / sensitivity.sum(), matrix.shape[1]

    def logp(value: Any, expected: Any) -> Any:
        return (
            pt.switch(value > 0, value * pt.log(expected), 0.0) - expected - pt.gammaln(value + 1.0)
        )

    with declaring(priors, pixel=range(n_pixels)) as (built, parameter):
        activity = parameter(
            "activity",
            pm.Exponential.dist(1 / (3 * usual)),
            "pixel",
            initval=np.full(n_pixels, usual),
        )
        bw.annotate(
            activity,
            role="parameter",
            step=lambda values, gradient: {
                "activity": values["activity"]
                * np.maximum(1 + gradient["activity"] / sensitivity, 0)
            },
            sampler="laplace" if n_pixels > MOST_FOR_NUTS else None,
        )
        image = pt.log(activity).reshape(shape)
        steps = sum(pt.sum(pt.diff(image, axis=axis) ** 2) for axis in (0, 1))
        bw.annotate(pm.Potential("smoothness", -steps / (2 * roughness**2)), role="prior")
        expected = (
            pytensor.sparse.structured_dot(sparse_constant(matrix), activity[:, None])[:, 0] + extra
        )
        observe(
            "counts", seen[crossing], [expected], logp, lambda rng, expected: rng.poisson(expected)
        )
    return built


def phantom(size: int) -> Array:
    """A made-up head with a bright rim, two cold regions and a hot spot, for simulations."""
    x = np.linspace(-1, 1, 4 * size, endpoint=False) + 1 / (4 * size)
    ellipses = [
        (0, 0, 0.72, 0.9, 3),
        (0, 0, 0.6, 0.78, -2),
        (-0.24, -0.1, 0.14, 0.32, -0.8),
        (0.24, -0.1, 0.12, 0.26, -0.8),
        (0.1, 0.45, 0.15, 0.15, 3),
    ]
    fine = sum(
        level * (((x - a) / wide) ** 2 + ((x[:, None] - b) / tall) ** 2 < 1)
        for a, b, wide, tall, level in ellipses
    )
    return np.reshape(fine, (size, 4, size, 4)).mean(axis=(1, 3))
