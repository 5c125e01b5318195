"""Drives the gradpipe program as a user would."""

import itertools
import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
# Those that need no data. Each has an output `passed`.
EXAMPLES = sorted(path for path in (ROOT / "examples").glob("*.yaml") if "\n  passed:" in path.read_text())


def read_group(group):
    return {name: read_group(item) if isinstance(item, h5py.Group) else item[()] for name, item in group.items()}


def listing(directory):
    """As ls shows it."""
    return sorted(path.name for path in directory.iterdir() if path.name != ".gradpipe.files")


def reading(file, value="f.data", **keys):
    return {"inputs": {"f": {"file": str(file), **keys}}, "outputs": {"y": value}}


def settings(**params):
    return [f"--set={name}={value}" for name, value in params.items()]


def relative_error(got, want):
    got, want = np.asarray(got), np.asarray(want)
    assert got.shape == want.shape
    return np.linalg.norm((got - want.astype(np.complex128)).ravel()) / (np.linalg.norm(want.ravel()) or 1)


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str
    directory: Path | None = None

    def read(self, group):
        with h5py.File(self.directory / "result.h5") as result:
            return read_group(result[group])

    @property
    def outputs(self):
        return self.read("outputs")

    @property
    def history(self):
        return self.read("history")


def finish(process, status=0):
    try:
        stdout, stderr = process.communicate(timeout=600)
    finally:
        process.kill()
    assert status in (None, process.returncode), f"exit status {process.returncode}\n{stdout}{stderr}"
    return Finished(process.returncode, stdout, stderr)


class Gradpipe:
    """Runs commands in one test's own folder, on the device under test."""

    def __init__(self, program, device, folder):
        self.program, self.device, self.folder = program, device, folder
        self.numbers = itertools.count()

    @property
    def is_sanitized(self):
        """It then reserves terabytes, so its memory cannot be limited."""
        return b"__asan_init" in self.program.read_bytes()

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def save(self, name="data.h5", **arrays):
        """Writes the arrays to an HDF5 file, and returns a recipe's `inputs` for them."""
        with h5py.File(self.folder / name, "w") as file:
            for key, array in arrays.items():
                file[key] = array
        return {key: {"file": name, "dataset": key} for key in arrays}

    def recipe(self, recipe):
        """A path or a shipped name as it is; a dict (`gradpipe: 1` is added) or YAML text as recipe.yaml."""
        if isinstance(recipe, dict):
            recipe = json.dumps({"gradpipe": 1} | recipe, indent=1) + "\n"
        return self.write("recipe.yaml", recipe).name if isinstance(recipe, str) and "\n" in recipe else recipe

    def start(self, *words, debug="poison", env=None, prefix=()):
        """`debug` is GRADPIPE_DEBUG."""
        return subprocess.Popen(
            [*map(str, prefix), self.program, *map(str, words)],
            cwd=self.folder,
            env=os.environ | {"GRADPIPE_DEBUG": debug, "OMP_WAIT_POLICY": "passive"} | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )

    def command(self, *words, status=0, **options):
        """Asserts the exit status, unless that is None."""
        return finish(self.start(*words, **options), status)

    def on_recipe(self, command, recipe, *flags, **options):
        return self.command(command, self.recipe(recipe), "--device", self.device, *flags, **options)

    def check(self, recipe, *flags, **options):
        return self.on_recipe("check", recipe, *flags, **options)

    def run(self, recipe, *flags, directory=None, **options):
        directory = self.folder / (directory or f"run{next(self.numbers)}")
        finished = self.on_recipe("run", recipe, "-o", directory, *flags, **options)
        finished.directory = directory
        return finished

    def read(self, file, value="f.data", options=None, **keys):
        """The value of an expression, in which `f` is the file as an input with these keys."""
        return self.run(reading(file, value, **keys), **(options or {})).outputs["y"]

    def refuses(self, recipe, cause, *flags):
        """Asserts that a run ends as a mistake, with an error that matches the pattern `cause`, and no result."""
        finished = self.run(recipe, *flags, status=2)
        assert re.search(f"error: .*{cause}", finished.stderr), finished.stderr
        assert not (finished.directory / "result.h5").exists()

    def compiles(self, recipe):
        """Compiles a recipe's kernels for an H100, which needs no GPU."""
        if "CUDA" not in self.command("info").stdout:
            pytest.skip("this build has no CUDA")
        self.check(recipe, "--device", "cuda", debug="compile", env={"GRADPIPE_CACHE": ""})

    def sanitize(self, tool, recipe, *flags):
        """Runs under one of compute-sanitizer's tools, and asserts that it finds nothing."""
        if self.device == "cpu":
            pytest.skip("compute-sanitizer needs a GPU")
        prefix = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "99"]
        return self.run(recipe, *flags, debug="", prefix=prefix)
