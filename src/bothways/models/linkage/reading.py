"""Read a linkage study from MERLIN, LINKAGE or PLINK text files."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from bothways.arrays import Array
from bothways.errors import BothwaysError, listed, require_choice
from bothways.models.linkage.companions import (
    TraitModel,
    choose_model,
    read_frequencies,
    read_map,
    read_models,
)
from bothways.models.linkage.genotypes import MISSING, coded, frequency_table
from bothways.models.linkage.layout import Layout, classic_layout, merlin_layout
from bothways.models.linkage.lines import Line, lines_of
from bothways.models.linkage.mendel import blank_errors
from bothways.models.linkage.pedigree import Person, arrange, parse_people
from bothways.models.linkage.study import AFFECTED, UNAFFECTED, UNKNOWN, Disease, Study
from bothways.models.tables import FilePath

_STATUSES = (
    dict.fromkeys(MISSING - {"N"}, UNKNOWN)
    | dict.fromkeys("1UN", UNAFFECTED)
    | dict.fromkeys("2AY", AFFECTED)
)


def _companion(ped: Path, given: FilePath | None, *names: str) -> list[Line] | None:
    if given is not None:
        return lines_of(Path(given))
    stem = Path(ped.name.removesuffix(".gz")).stem
    beside = {
        path.name.casefold().removesuffix(".gz"): path
        for path in ped.parent.iterdir()
        if path.name != ped.name
    }
    found = [beside[key] for name in names if (key := name.replace("*", stem).casefold()) in beside]
    return lines_of(found[0]) if found else None


def _layout(ped: Path, dat: list[Line] | None, chart: pd.DataFrame | None) -> Layout:
    if dat:
        return classic_layout(dat) if dat[0].text[0].isdigit() else merlin_layout(dat)
    if chart is None:
        raise BothwaysError(
            f"Nothing says what the columns of {ped} are. Put {ped.stem}.dat, datafile.dat or PLINK's "
            f"{ped.stem}.map beside it, or name the file with dat= or map=."
        )
    return Layout(
        1 + 2 * len(chart),
        {name: 1 + 2 * k for k, name in enumerate(chart.index)},
        {"phenotype": 0},
    )


def _markers(
    layout: Layout, chart: pd.DataFrame | None, x_linked: bool | None
) -> tuple[pd.DataFrame, list[str]]:
    names = pd.Index(layout.markers, name="marker")
    table = (pd.DataFrame(columns=["chromosome", "position"]) if chart is None else chart).reindex(
        names
    )
    table = table.fillna({"chromosome": ""}).astype({"position": float, "chromosome": str})
    table["x_linked"] = (
        (table["chromosome"] == "X") | layout.x_linked if x_linked is None else x_linked
    )
    haploid = table["chromosome"].isin(["Y", "MT", "M"])
    unmapped = names[table["position"].isna()] if chart is not None else []
    notes = [
        f"Left out {listed(names[haploid])}: Y and mitochondrial markers do not recombine."
    ] * bool(haploid.any())
    notes += [f"Not in the map, and so not known to be on X: {listed(unmapped)}."] * bool(
        len(unmapped)
    )
    return table[~haploid], notes


def _column(
    cells: Array, people: list[Person], column: int, meanings: dict[str, int], what: str
) -> Array:
    words = [word.upper().removesuffix(".0") for word in cells[:, column]]
    for word, person in zip(words, people, strict=True):
        if word not in meanings:
            raise person.line.error(
                f"{what} is {word!r}; expected one of {listed(sorted(meanings), 14)}"
            )
    return np.array([meanings[word] for word in words])


def _trait_column(layout: Layout, trait: str | None, source: Path) -> int:
    if len(layout.traits) == 1:
        return next(iter(layout.traits.values()))
    if trait is None or trait.casefold() not in layout.traits:
        raise BothwaysError(
            f"{source} needs one affection column, or trait= to choose; it has {listed(layout.traits)}."
        )
    return layout.traits[trait.casefold()]


def _liability(
    cells: Array,
    people: list[Person],
    layout: Layout,
    model: TraitModel | None,
    disease: Disease | None,
    status: Array,
) -> Array:
    n_classes = len(disease.penetrances) if disease else 1

    def covariate(name: str, line: Line) -> Array:
        if name == "sex" and name not in layout.covariates:
            return np.array([person.sex for person in people], float)
        if name not in layout.covariates:
            raise line.error(
                f"there is no covariate {name!r}; the .dat file has {listed(layout.covariates)}"
            )
        pairs = zip(cells[:, layout.covariates[name]], people, strict=True)
        absent = MISSING - {"0"}
        return np.array(
            [
                np.nan if word.upper() in absent else person.line.numbers([word])[0]
                for word, person in pairs
            ]
        )

    if n_classes == 1:
        return np.zeros(len(people), int)
    if model and len(model.penetrances) == n_classes:
        classes = model.classes(covariate, len(people))
    elif layout.liability is not None:
        classes = _column(
            cells,
            people,
            layout.liability,
            {str(k): k - 1 for k in range(n_classes + 1)} | {"X": -1},
            "the liability class",
        )
    else:
        raise BothwaysError(
            f"There are penetrances for {n_classes} liability classes, but nothing says who is in which."
        )
    if (lost := np.flatnonzero((classes < 0) & (status != UNKNOWN))).size:
        raise people[lost[0]].line.error(
            "this person has a diagnosis, but is in no liability class"
        )
    return np.maximum(classes, 0)


def read(
    ped: FilePath,
    *,
    dat: FilePath | None = None,
    map: FilePath | None = None,
    freq: FilePath | None = None,
    model: FilePath | None = None,
    model_label: str | None = None,
    trait: str | None = None,
    disease_frequency: float | None = None,
    penetrances: Any = None,
    x_linked: bool | None = None,
    mendelian_errors: Literal["raise", "blank"] = "raise",
) -> Study:
    """Read a pedigree file and its companions: MERLIN, LINKAGE (before or after makeped) or PLINK.

    Parameters
    ----------
    dat, map, freq, model
        By default, the files beside ``ped`` with its stem and these suffixes, or ``datafile.dat``.
        Allele frequencies that no file gives are estimated, and ``study.notes`` says so.
    model_label, trait
        Which model of a ``.model`` file (by default the first), and which affection column.
    disease_frequency, penetrances
        The disease model, in place of the files': penetrances for 0, 1 and 2 copies.
    x_linked
        By default, as the datafile says, or for the markers that the map puts on X.
    mendelian_errors
        ``"raise"`` makes any use of an inconsistent marker an error. ``"blank"`` removes that
        family's genotypes at that marker, and lists them in ``study.blanked``.
    """
    require_choice("mendelian_errors", mendelian_errors, ["raise", "blank"])
    ped = Path(ped).expanduser()
    lines, map_lines = lines_of(ped), _companion(ped, map, "*.map")
    chart = read_map(map_lines) if map_lines else None
    dat_lines = _companion(
        ped,
        dat,
        "*.dat",
        "*.loc",
        "*.par",
        "datafile.dat",
    )
    layout = _layout(ped, dat_lines, chart)
    markers, notes = _markers(layout, chart, x_linked)
    people = parse_people(lines, layout)
    if markers.empty or not people:
        raise BothwaysError(f"{ped} has no {'people' if len(markers) else 'markers'}.")
    people, table, repairs = arrange(people)
    cells = np.array([person.cells or ["x"] * layout.width for person in people], object)
    if layout.twins is not None and (
        twins := [
            p
            for p, word in zip(people, cells[:, layout.twins], strict=True)
            if word.upper() not in {*MISSING, "DZ"}
        ]
    ):
        raise twins[0].line.error(
            "identical twins are not supported; keep one of each pair, and set the column to 0"
        )

    disease, chosen = layout.disease, None
    if model_lines := _companion(ped, model, "*.model"):
        models = read_models(model_lines)
        chosen = choose_model(
            [m for m in models if trait is None or m.trait == trait.casefold()] or models,
            model_label,
        )
        disease = Disease.checked(
            chosen.frequency, chosen.penetrances, f"{chosen.line.path}, line {chosen.line.number}"
        )
        notes += [f"Of {len(models)} disease models, {chosen.label!r} is used."] * (len(models) > 1)
    if disease_frequency is not None or penetrances is not None:
        if disease is None and (disease_frequency is None or penetrances is None):
            raise BothwaysError(
                "No file gives a disease model, so give both disease_frequency and penetrances."
            )
        if disease:
            disease_frequency = (
                disease.frequency if disease_frequency is None else disease_frequency
            )
            penetrances = disease.penetrances if penetrances is None else penetrances
        disease = Disease.checked(disease_frequency, penetrances, "The disease model")
    column = _trait_column(layout, trait or (chosen.trait if chosen else None), ped)
    status = _column(cells, people, column, _STATUSES, "the affection status")
    if AFFECTED not in status:
        raise BothwaysError(
            f"Nobody in {ped} is affected. Write 2 for affected, 1 for unaffected and 0 for unknown."
        )
    table = table.assign(
        status=status, liability=_liability(cells, people, layout, chosen, disease, status)
    )

    freq_lines = _companion(ped, freq, "*.freq", "*.frq")
    given = layout.frequencies | (read_frequencies(freq_lines) if freq_lines else {})
    columns = np.add.outer([layout.markers[name] for name in markers.index], [0, 1]).ravel()
    genotypes, alleles, halves = coded(cells[:, columns], people, markers, given)
    frequencies, estimated = frequency_table(genotypes, alleles, people, markers, given)
    study = Study(
        table,
        markers,
        genotypes,
        alleles,
        frequencies,
        disease,
        (*notes, *repairs, *halves, *estimated),
    )
    return blank_errors(study) if mendelian_errors == "blank" else study
