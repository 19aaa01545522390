"""Choose, among the coefficient vectors that give every sequence the same Q, the one to report."""

import numpy as np
from scipy import linalg, sparse

from bothways.arrays import Array
from bothways.numerics.gram import weighted_gram

_COMMON = 0.005


def _redundant(design: sparse.csr_array) -> Array:
    """The directions that change every row's score by the same amount."""
    n_rows = design.shape[0]
    means = design.sum(axis=0) / n_rows
    covariance = weighted_gram(design, np.ones(n_rows)) - n_rows * np.outer(means, means)
    scales = np.maximum(np.diag(covariance), 1.0) ** -0.5
    upper, pivots, rank, _ = linalg.lapack.dpstrf(covariance * scales * scales[:, None], 1e-9)
    dependent = linalg.solve_triangular(upper[:rank, :rank], upper[:rank, rank:])
    axes = np.vstack([-dependent, np.eye(len(scales) - rank)])[np.argsort(pivots)]
    return np.linalg.qr(axes * scales[:, None])[0]


def gauge(
    design: sparse.csr_array, labels: list[str], in_data: Array, in_background: Array
) -> tuple[Array, Array]:
    """Matrices N and A for which s - N @ (A @ s) is in the gauge.

    It makes the coefficients least in mean square over the background, so that they average zero
    at each position and over the genes; lengths are relative to the commonest. Common features
    set those averages, as the estimates of rare ones may be infinite and would drag the rest along.
    """
    free = directions = _redundant(design)
    length = np.array([label.startswith("length ") for label in labels])
    seen = np.minimum(in_data, in_background)
    commonest_length = length & (np.arange(len(seen)) == np.argmax(seen * length))
    others = [~length & (seen >= least) for least in (max(_COMMON * seen.max(), 10), 10, 1, 0)]
    shift = np.zeros((directions.shape[1], len(labels)))
    for stage in (others[0], commonest_length, *others[1:], length):
        if not free.size:
            break
        _, strengths, axes = np.linalg.svd(free * stage[:, None], full_matrices=False)
        settled, free = free @ axes[strengths > 1e-6].T, free @ axes[strengths <= 1e-6].T
        weighted = settled.T * (stage * (in_background + 1))
        weighted -= weighted @ directions @ shift
        shift += (
            directions.T
            @ settled
            @ np.linalg.solve((settled.T * (stage * (in_background + 1))) @ settled, weighted)
        )
    return directions, shift
