"""Time each public call at a usual size and at ten times that."""

import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from inspect import getsource
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm

import bothways as bw
from bothways.models import linkage, read_table, repertoire

sys.path.append(str(Path(__file__).parents[1] / "case_studies"))
import simulated_families


def regression(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 2))
    with pm.Model() as model:
        mean = pm.Normal("a", 0, 5) + x @ pm.Normal("b", 0, 2, shape=2)
        pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=x @ [1, -1] + rng.normal(size=rows))
    return model


def core(timed, scale, folder):
    model = regression(300 * scale)
    timed("flatten", bw.flatten, model)
    fit = timed("mle", bw.mle, model)
    timed("interval", fit.interval, "b")
    timed("profile", fit.profile, "b")
    timed("test", partial(fit.test, a=0))
    timed("bootstrap, 1,000", fit.bootstrap)
    timed(
        "coverage, 100",
        partial(
            bw.coverage,
            model,
            truth={"a": 0, "b": 1, "sigma": 1},
            replicates=100,
            intervals=["wald", "profile"],
        ),
    )
    result = timed("compare", partial(bw.compare, model, random_seed=1))
    for name in ("summary", "loo", "evidence"):
        timed(name, getattr(result, name))
    timed("with_prior", partial(result.with_prior, a=pm.Normal.dist(1, 1)))
    for name in ("belief", "intervals", "profile", "contours", "tempering", "learning"):
        timed(f"plot_{name}", getattr(bw, f"plot_{name}"), result)
    timed("report", result.report, folder / "report.html")
    timed("save", result.save, folder / "result.nc")
    timed("load", bw.load, folder / "result.nc")


def fields(timed, scale, folder):
    study = timed("linkage.read", linkage.read, simulated_families.write(folder, 10 * scale, 100))
    for name in ("lod_scores", "scan"):
        timed(f"linkage.{name}", getattr(linkage, name), study)
    timed("linkage.gene_drop_test", linkage.gene_drop_test, study, "M47")
    timed("mle of linkage.model", bw.mle, linkage.model(study, "M47"))
    repertoire.simulate(20_000 * scale).rename_axis("row").to_csv(
        folder / "clones.tsv.gz", sep="\t"
    )
    timed("repertoire.read", repertoire.read, folder / "clones.tsv.gz")
    timed("read_table", read_table, folder / "clones.tsv.gz", ["row"])


def commands(timed, scale, folder):
    """As whole processes, on the files that ``fields`` wrote."""

    def command(name, *arguments):
        words = [sys.executable, "-m", "bothways", name, *arguments, "--out", folder / name]
        done = timed(f"bothways {name}", partial(subprocess.run, capture_output=True), words)
        # Exit code 3 is for results that were written with a caution.
        assert done.returncode in (0, 3), done.stderr

    script = (
        f"import numpy as np, pymc as pm\n{getsource(regression)}model = regression({300 * scale})"
    )
    (folder / "model.py").write_text(script)
    command("compare", folder / "model.py")
    command("linkage", next(folder.glob("*.ped")))
    repertoire.simulate(5000 * scale, random_seed=1).to_csv(folder / "selected.tsv", sep="\t")
    command("repertoire", folder / "selected.tsv", "--background", folder / "clones.tsv.gz")


seconds = {}
warnings.simplefilter("ignore", bw.BothwaysWarning)
bw.plot_belief(bw.compare(regression(50), draws=100))
for scale in (1, 10):

    def timed(name, function, *arguments, scale=scale):
        began, result = time.perf_counter(), function(*arguments)
        seconds.setdefault(name, {})[f"{scale}x"] = time.perf_counter() - began
        return result

    with tempfile.TemporaryDirectory() as name:
        core(timed, scale, Path(name))
        fields(timed, scale, Path(name))
        commands(timed, scale, Path(name))
print(pd.DataFrame(seconds).T.round(2).to_string())
