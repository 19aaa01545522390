"""Scan markers for linkage with a disease, and fit the best one both ways."""

import argparse
from pathlib import Path
from typing import Any

from bothways.cli.common import add_run_arguments, finish, make_folder, sampling, write_table
from bothways.errors import BothwaysError

NAME = "linkage"
_READING = (
    "dat",
    "map",
    "freq",
    "model",
    "model_label",
    "trait",
    "disease_frequency",
    "penetrances",
    "x_linked",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ped", type=Path, help="a MERLIN, LINKAGE or PLINK pedigree file")
    add_run_arguments(parser)
    for name in _READING[:4]:
        parser.add_argument(
            f"--{name}", type=Path, metavar="FILE", help=f"if not the .{name} beside it"
        )
    parser.add_argument("--model-label", metavar="LABEL", help="which model of the .model file")
    parser.add_argument("--trait", metavar="NAME", help="which affection column")
    parser.add_argument(
        "--disease-frequency", type=float, metavar="Q", help="of the disease allele"
    )
    parser.add_argument(
        "--penetrances",
        type=float,
        nargs=3,
        metavar=("F0", "F1", "F2"),
        help="with 0, 1 and 2 copies",
    )
    parser.add_argument(
        "--x-linked", action="store_true", default=None, help="if the files do not say so"
    )
    parser.add_argument(
        "--blank-errors", action="store_true", help="blank and list Mendelian errors"
    )
    parser.add_argument(
        "--marker", help="the marker to fit (default: the one with the highest LOD)"
    )
    parser.add_argument(
        "--fixed-penetrance", action="store_true", help="do not estimate the penetrance"
    )
    parser.add_argument(
        "--simulations", type=int, default=999, metavar="N", help="for the p-value (default 999)"
    )


def run(options: argparse.Namespace) -> int:
    make_folder(options.out)
    import bothways as bw
    from bothways.models import linkage

    errors: Any = "blank" if options.blank_errors else "raise"
    study = linkage.read(
        options.ped, **{name: getattr(options, name) for name in _READING}, mendelian_errors=errors
    )
    print(study)
    scan, lods = linkage.scan(study), linkage.lod_scores(study).to_pandas()
    table = scan.join(lods.add_prefix("lod_at_")[scan["max_lod"].notna()])
    write_table(table, options.out / "lod_scores.csv")
    if len(study.blanked):
        write_table(
            study.blanked.assign(people=study.blanked["people"].str.join(" ")),
            options.out / "blanked.csv",
        )
        write_table(study.errors_by_person.reset_index(), options.out / "errors_by_person.csv")
    if scan["max_lod"].isna().all():
        raise BothwaysError(
            "No marker is informative: no carrier is known to be heterozygous, or too few are typed."
        )
    best = scan.sort_values("max_lod", ascending=False, kind="stable").head(10)
    print(
        "",
        best.drop(columns=["hlod_theta", "log10_bayes_ratio"]).to_string(
            float_format="{:.4g}".format
        ),
        "",
        sep="\n",
    )
    marker = options.marker or best.index[0]
    fixed = options.fixed_penetrance or not study.disease_model().raises_risk
    result = bw.compare(
        linkage.model(study, marker, penetrance="fixed" if fixed else "free"), **sampling(options)
    )
    test = (
        result.test(r=0.5)
        if fixed
        else linkage.gene_drop_test(
            study, marker, n_sim=options.simulations, random_seed=options.seed
        )
    )
    verdict = f"At {marker}: {test!r}"
    caution = (
        "That p-value is for one marker; the best of a genome-wide scan needs a LOD of about 3.3."
    )
    print(verdict, caution, "", sep="\n")
    sections = [
        bw.Section(
            "The scan",
            [repr(study), "The markers with the highest LOD:"],
            best,
            linkage.plot_scan(scan),
        ),
        bw.Section(
            f"Marker {marker}", [verdict, caution], figure=linkage.plot_lod_curve(study, marker)
        ),
    ]
    result.report(
        options.out / "report.html",
        title=f"Linkage in {options.ped.name}, at {marker}",
        sections=sections,
    )
    return finish(result, options.out)
