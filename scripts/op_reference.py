#!/usr/bin/env python3
"""Writes docs/ops.md and docs/ops/ from what `gradpipe ops` says, which is made from the descriptors."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "<!-- Written by scripts/op_reference.py. Change the descriptors, not this page. -->"
INTRODUCTION = """\
This is the index of the ops, blocks and file formats, by family. `gradpipe ops NAME` prints the same entry in a
terminal. [Terms](format.md#terms) defines op, block, port and setting, and [Expressions](format.md#expressions) shows
how to call them."""
# A page's title, and the sources whose ops and blocks it has. The first has all the others.
FAMILIES = {
    "arrays": ("Arrays and the language", []),
    "tomography": (
        "Tomography",
        ["ops/tomo/*.c", "ops/kplanes/*.c", "pipelines/lib/tomo.yaml", "pipelines/lib/cone.yaml"],
    ),
    "ptychography": ("Ptychography", ["ops/ptycho/*.c"]),
    "crystallography": ("Crystallography", ["ops/xtal/*.c", "pipelines/lib/xtal.yaml"]),
    "fitting": ("Fitting", ["ops/fit/*.c"]),
    "sphere": ("The sphere", ["ops/sphere/*.c"]),
    "formats": ("File formats", []),
}
ROW = re.compile(r"  (port|setting|output|field) (\w+)(?: \((.*?)\))?: (.*)")


def escaped(text: str) -> str:
    return re.sub(r"([*|<\\])", r"\\\1", text)


def entry(text: str) -> str:
    signature, *lines = text.splitlines()
    rows, examples, prose = [], [], []
    for line in lines:
        if row := ROW.fullmatch(line):
            kind = ", ".join(filter(None, [row[1], row[3]]))
            rows.append(f"| `{row[2]}` | {escaped(kind)} | {escaped(row[4])} |")
        elif line.startswith("  example: "):
            examples.append(f"    {line.removeprefix('  example: ')}")
        else:
            prose.append(escaped(line.strip()))
    called = "" if signature.startswith("format ") else f"`{signature}`"
    table = ["| name | is | meaning |", "|---|---|---|", *rows] if rows else []
    return "\n\n".join(filter(None, [called, "\n".join(prose), "\n".join(table), "\n".join(examples)]))


def defined_in(patterns: list[str]) -> set[str]:
    texts = [path.read_text() for pattern in patterns for path in ROOT.glob(pattern)]
    return {
        op or block for text in texts for op, block in re.findall(r'\.name = "(\w+)"|^  (\w+):$', text, re.MULTILINE)
    }


def names_by_family(listing: str) -> dict[str, list[str]]:
    functions, formats = (set(re.findall(r"^  (\w+)", part, re.MULTILINE)) for part in listing.split("file formats:"))
    families = {family: functions & defined_in(patterns) for family, (_, patterns) in FAMILIES.items()}
    families |= {"arrays": functions.difference(*families.values()), "formats": formats}
    return {family: sorted(names) for family, names in families.items()}


def reference(program: Path) -> dict[Path, str]:
    """The text of each page."""

    def ops(*words: str) -> str:
        return subprocess.run([program, "ops", *words], capture_output=True, text=True, check=True).stdout

    pages, index = {}, ["# Ops", NOTICE, INTRODUCTION]
    for family, names in names_by_family(ops()).items():
        title = FAMILIES[family][0]
        links = ", ".join(f"[{name}](ops/{family}.md#{name})" for name in names)
        index += [f"## [{title}](ops/{family}.md)", textwrap.fill(links, 120)]
        parts = [
            f"# Ops: {title[0].lower()}{title[1:]}",
            NOTICE,
            "[Ops](../ops.md) is the index of all families, and [Terms](../format.md#terms) defines port and setting.",
        ]
        for name in names:
            texts = re.split(r"\n(?=\S)", ops(name).strip())  # a format may have a reader and a writer
            parts += [
                f"## {name}",
                *(entry(text) for text in texts if text.startswith("format ") == (family == "formats")),
            ]
        pages[ROOT / "docs" / "ops" / f"{family}.md"] = "\n\n".join(parts) + "\n"
    return pages | {ROOT / "docs" / "ops.md": "\n\n".join(index) + "\n"}


if __name__ == "__main__":
    for page, text in reference(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "build" / "gradpipe").items():
        page.write_text(text)
