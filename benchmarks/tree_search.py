"""Time a GTR+G4 search against Debian's iqtree, on one thread: python tree_search.py FASTA."""

import re
import subprocess
import sys
import tempfile

from timing import race

from bothways.models import phylogeny


def iqtree():
    with tempfile.TemporaryDirectory() as folder:
        command = [
            "iqtree2",
            "-s",
            sys.argv[1],
            "-m",
            "GTR+F+G4",
            "-nt",
            "1",
            "-seed",
            "1",
            "-pre",
            f"{folder}/run",
        ]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return float(re.search(r"BEST SCORE FOUND : (\S+)", log)[1])


race(
    "Tree search",
    {"phylogeny.search": lambda: phylogeny.search(sys.argv[1]).loglik},
    {"IQ-TREE": iqtree},
    0,
)
