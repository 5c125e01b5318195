"""Runs libFuzzer targets from seeds that it makes itself, and replays the inputs that once made them fail."""

import argparse
import gzip
import io
import os
import re
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import tifffile

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BRIEF_RUNS = {"expression": 30000, "chunk": 30000}


def expressions(program):
    ops = subprocess.run([program, "ops"], capture_output=True, text=True).stdout.split("file formats:")[0]
    for name in re.findall(r"^  (\w+)", ops, re.MULTILINE):
        described = subprocess.run([program, "ops", name], capture_output=True, text=True).stdout
        yield from re.findall(r"^  example: (.*)", described, re.MULTILINE)


def recipes(program):
    yield from (f'gradpipe: 1\noutputs:\n  y: "{call}"\n' for call in expressions(program))
    yield "gradpipe: 1\nparams: &p {n: 2, s: {type: slice, default: '1:'}}\nblocks: {f: {args: [a], result: a^n}}\n"
    yield (
        "gradpipe: 1\nvariables: {x: {init: 'ones([4])', min: 0}}\ngraph:\n  e: sum(x[item]^2)\nstages:\n- repeat: 2\n"
        "  stages:\n  - {minimize: e, optimizer: sgd, items: arange(4), batch: 3, shards: 2, epochs: 1, log: [e]}\n"
        "  - assign: {x: 'concatenate([x, at_start(x)])'}\n"
        "outputs:\n  y: {value: 'collect(x[item], [0], 1)', file: y.nc}\n"
    )


def maps(_):
    for mode, dtype in ((0, "i1"), (1, ">i2"), (2, "<f4"), (4, "<c8"), (6, "<u2"), (12, "<f2"), (101, "u1")):
        order = ">" if dtype[0] == ">" else "<"
        header = struct.pack(f"{order}10i6f3i", 3, 2, 2, mode, 0, 0, 0, 3, 2, 2, 3, 2, 2, 90, 90, 90, 1, 2, 3)
        stamp = b"MAP " + (b"\x11\x11" if order == ">" else b"DD")
        yield (header.ljust(208, b"\0") + stamp).ljust(1024, b"\0") + np.arange(12).astype(dtype).tobytes()


def tiffs(_):
    for options in (
        {},
        {"tile": (16, 16)},
        {"compression": "zlib", "byteorder": ">"},
        {"imagej": True},
        {"bigtiff": True},
        {"ome": True},
        {"truncate": True},
        {"volumetric": True, "tile": (2, 16, 16)},
    ):
        for dtype in ("uint8", "int16", "float32"):
            written = io.BytesIO()
            tifffile.imwrite(written, np.ones((2, 5, 6), dtype), photometric="minisblack", resolution=(2, 2), **options)
            yield written.getvalue()


def numpy_arrays(_):
    for array in (np.float32(1), np.ones((2, 3), ">i8", order="F"), np.ones(2, "c8"), np.ones((1, 2, 2), bool)):
        written = io.BytesIO()
        np.save(written, array)
        yield written.getvalue()
    written = io.BytesIO()
    np.savez_compressed(written, a=np.ones(2))
    yield written.getvalue()


def angle_lists(_):
    text = "tilt\r\n-60,5\r\n # note\n+1e1 \n\n3\n"
    return [text, 'n;"angle"\n1;"2,5"\n', text.encode("utf-16"), text.encode("utf-8-sig"), gzip.compress(text.encode())]


# Of each target: its seeds, and the most bytes of an input.
TARGETS = {
    "recipe": (recipes, 1000),
    "expression": (expressions, 600),
    "chunk": (
        lambda _: [b"\0\1\0\2abc\x20\2\xe0\5\0", b"\3\1\0" + zlib.compress(b"abc" * 9), b"\x32\0\x09abcdefghi"],
        600,
    ),
    "hdf5": (lambda _: [np.random.default_rng(seed).bytes(200) for seed in range(20)], 400),
    "mrc": (maps, 1200),
    "npy": (numpy_arrays, 300),
    "tiff": (tiffs, 3000),
    "tlt": (angle_lists, 200),
}


def fuzz(fuzzer, target, corpus, limit):
    make_seeds, longest = TARGETS[target]
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(make_seeds(fuzzer.parent.parent / "gradpipe")):
        (corpus / f"seed{number}").write_bytes(seed.encode() if isinstance(seed, str) else seed)
    findings = [HERE / "findings" / target] if (HERE / "findings" / target).is_dir() else []
    options = [*limit, f"-max_len={longest}", "-timeout=60", "-malloc_limit_mb=1000000", "-rss_limit_mb=4000"]
    # The engine reports a failed allocation itself.
    sanitizer = "allocator_may_return_null=1:max_allocation_size_mb=300:quarantine_size_mb=16:malloc_context_size=4"
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [fuzzer, corpus, *findings, *options, f"-artifact_prefix={corpus.parent}/{target}-"],
            cwd=folder,
            env=os.environ | {"GRADPIPE_FUZZ": target, "ASAN_OPTIONS": sanitizer},
            capture_output=True,
            text=True,
            errors="replace",
        )
    lines = [line for line in done.stderr.splitlines() if "WARNING: AddressSanitizer failed to allocate" not in line]
    print(f"{target}:", "\n".join(lines[-70:] if done.returncode else lines[-2:]), flush=True)
    return done.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fuzzer", type=Path, help="tests/fuzz of a build with clang and GRADPIPE_SANITIZE")
    parser.add_argument("targets", nargs="*", default=TARGETS)
    parser.add_argument("--brief", action="store_true", help="a few inputs each, the same every time")
    parser.add_argument("--seconds", type=int, default=900)
    options = parser.parse_args()
    fuzzer, passed = options.fuzzer.resolve(), True
    with tempfile.TemporaryDirectory() as fresh:
        for target in options.targets:
            limit = (
                [f"-runs={BRIEF_RUNS.get(target, 600)}", "-seed=1"]
                if options.brief
                else [f"-max_total_time={options.seconds}"]
            )
            passed &= fuzz(fuzzer, target, (Path(fresh) if options.brief else fuzzer.parent / "corpus") / target, limit)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
