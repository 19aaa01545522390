"""Declare a ready-made model's parameters, under its default priors or the caller's."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pymc as pm
from pymc.distributions.shape_utils import change_dist_size

from bothways.errors import BothwaysError, listed

type Priors = Mapping[str, Any] | None


class Parameters:
    def __init__(self, model: pm.Model, priors: Priors) -> None:
        self.model, self.priors = model, dict(priors or {})

    def __call__(self, name: str, default: Any, dims: Any = None, **options: Any) -> Any:
        """A free variable; ``default`` is an unnamed distribution such as ``pm.Normal.dist(0, 1)``."""
        prior = self.priors.get(name, default)
        op: Any = getattr(getattr(prior, "owner", None), "op", None)
        if not hasattr(op, "ndim_supp") or prior.name:
            raise BothwaysError(
                f"The prior for '{name}' must be an unnamed distribution, such as pm.Normal.dist(0, 1)."
            )
        dims = (dims,) if isinstance(dims, str) else dims or ()
        shape = tuple(len(self.model.coords[dim]) for dim in dims)
        own = prior.type.shape
        if len(own) > len(shape) or any(
            n not in (None, 1, m) for n, m in zip(own[::-1], shape[::-1], strict=False)
        ):
            raise BothwaysError(f"'{name}' has shape {shape}, but its prior has shape {own}.")
        if name in self.priors:
            # A start chosen for the default may lie outside the new support.
            options.pop("initval", None)
        sized = change_dist_size(prior, shape[: len(shape) - op.ndim_supp])
        return self.model.register_rv(sized, name, dims=dims or None, **options)


@contextmanager
def declaring(priors: Priors, **coords: Any) -> Iterator[tuple[pm.Model, Parameters]]:
    """A new model, apart from any in context, and the function that declares its parameters."""
    with pm.Model(coords=coords, model=None) as model:
        yield model, Parameters(model, priors)
    names = [variable.name for variable in model.free_RVs]
    if unknown := [name for name in priors or {} if name not in names]:
        raise BothwaysError(f"priors names {listed(unknown)}; the parameters are {listed(names)}.")
