#!/usr/bin/env python3
"""Writes docs/ops.md from what `gradpipe ops` says, which is made from the descriptors."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "ops.md"
HEAD = """# Ops

<!-- Written by scripts/op_reference.py. Change the descriptors, not this page. -->

`gradpipe ops NAME` prints the same. A port takes a tensor, by position or by name. A setting takes a constant, by name
where the signature has `=`.
"""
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


def reference(program: Path) -> str:
    def ops(*words: str) -> str:
        return subprocess.run([program, "ops", *words], capture_output=True, text=True, check=True).stdout

    parts = [HEAD]
    for title, listing in zip(["Functions", "File formats"], ops().split("file formats:"), strict=True):
        names = sorted({line.split()[0] for line in listing.splitlines() if line.startswith("  ")})
        parts.append(f"## {title}\n\n{textwrap.fill(', '.join(f'[{name}](#{name})' for name in names), 120)}\n")
        for name in names:
            texts = re.split(r"\n(?=\S)", ops(name).strip())  # a format may have a reader and a writer
            own = [entry(text) for text in texts if text.startswith("format ") == (title == "File formats")]
            parts.append(f"### {name}\n\n" + "\n\n".join(own) + "\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "build" / "gradpipe"))
