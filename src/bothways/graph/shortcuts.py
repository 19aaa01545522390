"""Cheaper forms of log densities that dominate the time on large data."""

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph import Variable

from bothways.graph.supports import distribution, family


def logit_of(variable: Variable) -> Variable | None:
    """The log odds of a Bernoulli variable that was declared through them."""
    if family(variable) != "bernoulli" or distribution(variable) is not variable.owner.op:
        return None
    [p] = variable.owner.op.dist_params(variable.owner)
    sigmoid = p.owner and isinstance(getattr(p.owner.op, "scalar_op", None), ps.Sigmoid)
    return p.owner.inputs[0] if sigmoid else None


def bernoulli_logp(outcome: Variable, logit: Variable) -> Variable:
    """One softplus for each row, where PyMC's takes two, a sigmoid and three switches."""
    impossible = pt.switch(pt.lt(outcome, 0) | pt.gt(outcome, 1), -np.inf, 0.0)
    return impossible - pt.softplus((1.0 - 2.0 * outcome).astype("float64") * logit)
