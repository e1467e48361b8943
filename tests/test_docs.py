"""The code in the README and in the manual runs."""

import doctest
import re
import textwrap
from pathlib import Path

import pytest

import skdbn

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("page", ["README.rst", "doc/guide.rst", "doc/likelihood.rst"])
def test_code_blocks(page):
    blocks = re.findall(
        r"code-block:: python\n((?:\n|    .*\n)+)", (ROOT / page).read_text("utf-8")
    )
    assert blocks
    exec("".join(map(textwrap.dedent, blocks)), {})


@pytest.mark.parametrize("name", sorted(set(skdbn.__all__) - {"LogPartition"}))
def test_docstring_examples(name):
    example = doctest.DocTestParser().get_doctest(getattr(skdbn, name).__doc__, {}, name, None, 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted and not result.failed
