"""Check that mypy and pyright accept the README's example, and reject a misspelled import."""

import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from .test_docs import CODE, ROOT

EXAMPLE = "".join(map(textwrap.dedent, CODE.findall((ROOT / "README.rst").read_text("utf-8"))))
MISTAKE = "from skdbn import BernouliRBM\n"
CHECKERS = [
    ["mypy", "--config-file=", "--ignore-missing-imports", "--follow-imports=silent"],
    ["pyright", "--pythonpath", sys.executable],
]


def check(checker, source):
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "script.py")).write_text(source)
        command = [sys.executable, "-m", *checker, script]
        return subprocess.run(command, capture_output=True, text=True, cwd=ROOT)


if __name__ == "__main__":
    for checker in CHECKERS:
        accepted, rejected = check(checker, EXAMPLE), check(checker, MISTAKE)
        assert accepted.returncode == 0, accepted.stdout + accepted.stderr
        assert rejected.returncode and "BernouliRBM" in rejected.stdout, rejected.stdout
