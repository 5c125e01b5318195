"""The manual is current, and its links lead somewhere."""

import re
import runpy

import pytest

from docs.blocks import PAGES
from harness import ROOT


@pytest.mark.heavy
def test_the_op_reference_is_not_stale(program):
    script = runpy.run_path(str(ROOT / "scripts" / "op_reference.py"))
    for page, text in script["reference"](program).items():
        assert page.read_text() == text, "run scripts/op_reference.py"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_has_every_page():
    for page in PAGES:
        prose = re.sub(r"`[^`\n]*`|\n    .*", "", page.read_text())
        for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {path}#{anchor}"
        assert page.parent != ROOT / "docs" or f"(docs/{page.name})" in (ROOT / "README.md").read_text()


def test_the_command_line_page_has_every_command_and_option(gp):
    pages = (ROOT / "docs" / "command-line.md").read_text() + (ROOT / "docs" / "clusters.md").read_text()
    for name in re.findall(r"^  (\S+)", gp.command("--help").stdout, re.MULTILINE):
        assert (name if name[0] == "-" else f"gradpipe {name}") in pages


def test_the_tables_of_speed_are_those_of_the_recorded_results(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    for path, text in runpy.run_path(str(ROOT / "bench" / "publish.py"))["published"]().items():
        assert path.read_text() == text, "run bench/publish.py"
