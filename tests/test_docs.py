"""The manual's examples run, its links lead somewhere, and the case studies tell their stories."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import simulated_families

import bothways as bw
from bothways.models import repertoire

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
STUDIES = [
    path for path in sorted(ROOT.glob("case_studies/*.py")) if "= Story(" in path.read_text()
]


def run_study(script, folder, *arguments):
    command = [sys.executable, script, "--out", folder, "--draws", "300", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem
)
def test_examples_run_without_a_warning(page, tmp_path):
    simulated_families.write(tmp_path / "example", families=5, markers=6)
    for seed, name in enumerate(("sample", "background")):
        repertoire.simulate(3000, random_seed=seed).to_csv(tmp_path / f"{name}.tsv", sep="\t")
    code = "\n".join(blocks(page, "python"))
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    for shown in blocks(page, "text"):
        assert (
            re.sub(r"[-\d.\s]+", " ", shown).split()
            == re.sub(r"[-\d.\s]+", " ", done.stdout).split()
        )


def test_links_and_names():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    api, catalogue = (
        (ROOT / f"docs/{name}.md").read_text("utf-8") for name in ("api", "catalogue")
    )
    assert [name for name in bw.__all__ if name not in api] == []
    assert [path.stem for path in STUDIES if f"pictures/{path.stem}.png" not in catalogue] == []


@pytest.mark.slow
@pytest.mark.parametrize("script", STUDIES, ids=lambda path: path.stem)
def test_case_study(script, tmp_path):
    done = run_study(script, tmp_path)
    # So few draws may well fail a check, but nothing else may warn.
    assert done.returncode == 0 and not re.search(r"(?<!Sampling)Warning:", done.stderr), (
        done.stderr
    )
    assert "<img" in (tmp_path / "report.html").read_text("utf-8") and list(tmp_path.glob("*.png"))


@pytest.mark.slow
def test_case_study_on_a_users_file(tmp_path):
    script, table = ROOT / "case_studies/failure_times.py", tmp_path / "own.csv"
    table.write_text("Time;Failed\n2,5;yes\n4;yes\n6;yes\n7,5;no\n")
    assert "3 / 20 = 0.15" in run_study(script, tmp_path, "--data", table).stdout
    table.write_text("time,failed\n2,1\n-4,1\n")
    done = run_study(script, tmp_path, "--data", table)
    assert done.returncode == 2 and "'time' must hold" in done.stderr and "line 3" in done.stderr
