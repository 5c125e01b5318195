"""A `console` block of the manual is a command on public data, and figures that it prints. Each is run in full."""

import os
import re
from decimal import Decimal

import pytest

from docs.blocks import PAGES, blocks
from harness import ROOT
from install.prefixes import shell

pytestmark = pytest.mark.slow

FIGURES = [
    pytest.param(text, id=f"{page.stem}-{place}")
    for page in PAGES
    for place, text in enumerate(text for language, text in blocks(page) if language == "console")
]


def printed_figures(text):
    return dict(re.findall(r"^([\w./]+): (-?\d[\d.e+-]*)$", text, re.MULTILINE))


@pytest.mark.parametrize("text", FIGURES)
def test_a_command_prints_the_figures_beside_it(gp, shared, text):
    (gp.folder / "examples").symlink_to(ROOT / "examples")
    for path in (shared / "data").glob("*/*"):
        if path.name != "SOURCES.md":
            (gp.folder / path.name).symlink_to(path)
    path = os.pathsep.join([str(gp.program.parent), os.environ["PATH"]])
    steps = re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:[^$\n].*\n)*)", text, re.MULTILINE)
    assert printed_figures(text)
    for command, shown in steps:
        printed = printed_figures(shell("bash", "-c", command, cwd=gp.folder, PATH=path))
        for name, figure in printed_figures(shown).items():
            # Within one of the last digit shown, since a GPU and a CPU round differently.
            last_digit = 10.0 ** Decimal(figure).as_tuple().exponent
            assert float(printed[name]) == pytest.approx(float(figure), abs=last_digit), name
