"""Checks that includes point one way. The engine's layers are those of engine/CMakeLists.txt."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PUBLIC = "engine/include"

# What each folder may include, besides itself.
ALLOWED = {
    PUBLIC: [],
    "engine/cli": [PUBLIC],
    "ops": [PUBLIC, "kernels"],
    "kernels": [f"{PUBLIC}/gradpipe_kernel.h"],
}
for name, uses in re.findall(r"^layer\((\w+)(?: USES (.*))?\)", (ROOT / "engine/CMakeLists.txt").read_text(), re.M):
    below = [f"engine/{used}" for used in uses.split()]
    ALLOWED[f"engine/{name}"] = [PUBLIC, *below, *(further for folder in below for further in ALLOWED[folder])]


def resolve(name: str, source: Path) -> Path | None:
    folders = [source.parent, *(ROOT / folder for folder in (PUBLIC, "engine", "ops", "kernels"))]
    return next(((folder / name).resolve() for folder in folders if (folder / name).is_file()), None)


def wrong_includes(layer: str) -> list[str]:
    wrong = []
    for source in sorted((ROOT / layer).rglob("*.[ch]*")):
        for number, line in enumerate(source.read_text().splitlines(), 1):
            included = re.match(r'#include "(.*)"', line)
            header = resolve(included[1], source) if included else None
            if header and not any(header.is_relative_to(ROOT / place) for place in [layer, *ALLOWED[layer]]):
                wrong.append(f"{source.relative_to(ROOT)}:{number}: {layer} may not use {header.relative_to(ROOT)}")
    return wrong


def main() -> int:
    wrong = [message for layer in ALLOWED for message in wrong_includes(layer)]
    for message in wrong:
        print(message)
    return int(bool(wrong))


if __name__ == "__main__":
    raise SystemExit(main())
