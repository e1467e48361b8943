"""The code in the README and in the manual runs."""

import doctest
import re
import textwrap
from pathlib import Path

import pytest

import skdbn

ROOT = Path(__file__).parent.parent
CODE = re.compile(r"code-block:: python\n((?:\n|    .*\n)+)")
PAGES = [ROOT / "README.rst", *sorted(ROOT.glob("doc/*.rst"))]
PAGES = [page for page in PAGES if CODE.search(page.read_text("utf-8"))]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks(page):
    exec("".join(map(textwrap.dedent, CODE.findall(page.read_text("utf-8")))), {})


@pytest.mark.parametrize("name", sorted(set(skdbn.__all__) - {"LogPartition"}))
def test_docstring_examples(name):
    example = doctest.DocTestParser().get_doctest(getattr(skdbn, name).__doc__, {}, name, None, 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted and not result.failed
