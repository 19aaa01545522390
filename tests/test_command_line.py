import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import bothways as bw
from bothways.cli import main

COIN = """
import pymc as pm
with pm.Model() as coin:
    pm.Binomial("heads", 10, pm.Beta("=p", 2, 2), observed=7)
"""


def run(tmp_path, source, *options):
    (tmp_path / "model.py").write_text(source)
    return main(["compare", str(tmp_path / "model.py"), "--out", str(tmp_path / "out"), *options])


def test_success(tmp_path, capsys):
    assert run(tmp_path, COIN) == 0
    assert "Maximum likelihood: ok" in capsys.readouterr().out
    assert bw.load(tmp_path / "out" / "result.nc").mle.estimate["=p"] == pytest.approx(0.7)
    assert pd.read_csv(tmp_path / "out" / "summary.csv")["quantity"].tolist() == ["'=p"]
    assert (tmp_path / "out" / "report.html").exists()


def test_failed_diagnostics(tmp_path):
    assert run(tmp_path, COIN, "--draws", "20") == 3


@pytest.mark.parametrize(
    ("source", "message"), [("x = 1", "no PyMC model"), ("\n1 / 0", "line 2: ZeroDivision")]
)
def test_bad_input(tmp_path, capsys, source, message):
    assert run(tmp_path, source) == 2
    assert message in capsys.readouterr().err


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "bothways", "compare", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "exit codes" in done.stdout and "numpy" not in done.stderr


@pytest.mark.slow
def test_ctrl_c_stops_sampling_cleanly(tmp_path):
    (tmp_path / "model.py").write_text(COIN + "print('ready', flush=True)")
    command = [
        sys.executable,
        "-m",
        "bothways",
        "compare",
        "model.py",
        "--out",
        "out",
        "--draws",
        "5000000",
    ]

    def default_handler():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command, cwd=tmp_path, text=True, preexec_fn=default_handler, **pipes
    ) as process:
        process.stdout.readline()
        time.sleep(10)
        process.send_signal(signal.SIGINT)
        try:
            assert process.communicate(timeout=30)[1] == "bothways: interrupted\n"
        finally:
            process.kill()
    assert process.returncode == 130 and not list((tmp_path / "out").iterdir())
