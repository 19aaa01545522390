"""One side of one benchmark, as a whole process: python main_job_sides.py MODEL SIDE."""

import json
import resource
import sys
import time

import numpy as np
from main_job_models import build

name, side = sys.argv[1:]
huge = name == "rows_1_000_000"
draws = 100 if huge else 1000


def least_ess(table):
    return {"ess": table["ess_bulk"].min(), "tail": table["ess_tail"].min()}


def with_bothways():
    import bothways as bw

    result = bw.compare(build(name), draws=draws, tune=draws if huge else None, random_seed=1)
    table = result.summary()
    assert table["interval"].str.startswith("profile").all()
    return {"loglik": result.mle.loglik, **least_ess(table)}


def find_map(flat):
    import pymc as pm

    return pm.find_MAP(
        model=flat,
        compute_hessian=True,
        return_inferencedata=True,
        progressbar=False,
        random_seed=1,
    )


def by_hand():
    """find_MAP, MINOS on the same density, then nutpie with default or low-rank adaptation."""
    import arviz as az
    import pymc as pm
    from iminuit import Minuit
    from pymc.pytensorf import join_nonshared_inputs

    flat = build(name, flat=True)
    start = find_map(flat)["fit"]["mean_vector"].values
    [logp], x = join_nonshared_inputs(
        flat.initial_point(), [flat.logp(jacobian=False)], flat.value_vars
    )
    cost, slope = (
        pm.compile([x], graph, trust_input=True) for graph in (-logp, -pm.pytensorf.grad(logp, x))
    )
    minuit = Minuit(cost, start, grad=slope)
    minuit.errordef = Minuit.LIKELIHOOD
    minuit.migrad()
    if minuit.valid and name != "hierarchical":
        minuit.minos(cl=0.95)
    with build(name) as model:
        adaptation = {"adaptation": "low_rank"} if side == "low_rank" else {}
        tree = pm.sample(
            draws,
            tune=draws if huge else None,
            chains=4,
            nuts_sampler="nutpie",
            nuts=adaptation,
            progressbar=False,
            random_seed=1,
        )
        # PyMC computes these only on a model with no initial values.
        for variable in model.free_RVs:
            model.set_initval(variable, None)
        if not huge:
            pm.compute_log_likelihood(tree, progressbar=False)
        pm.stats.compute_log_prior(tree, progressbar=False)
    names = [variable.name for variable in model.free_RVs if variable.name != "z"]
    # As in bothways, so that tail ESS is at the same quantiles.
    az.rcParams["stats.ci_prob"] = 0.95
    table = az.summary(tree, var_names=names, round_to="none")
    return {"loglik": -minuit.fval, **least_ess(table)}


def mle_alone():
    """The MLE with its errors, then a refit, after the imports."""
    import pymc as pm

    import bothways as bw

    fit, model = bw.mle if side == "mle" else find_map, build(name, flat=side != "mle")
    began = time.perf_counter()
    first, middle = fit(model), time.perf_counter()
    repeats = 500 if side == "mle" else 3
    if side == "mle":
        first.bootstrap(repeats)
    for _ in range(repeats * (side != "mle")):
        pm.find_MAP(model=model, return_inferencedata=True, progressbar=False)
    return {"fit": middle - began, "refit": (time.perf_counter() - middle) / repeats}


found = {"bothways": with_bothways, "mle": mle_alone, "find_MAP": mle_alone}.get(side, by_hand)()
peak = max(
    resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
)
print(
    json.dumps(
        {key: float(np.squeeze(value)) for key, value in found.items()} | {"peak_mb": peak / 1024}
    )
)
