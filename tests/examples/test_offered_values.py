"""Every value that a shipped recipe's help offers for a param runs, and gives finite outputs."""

import re

import h5py
import mrcfile
import numpy as np
import pytest
import tifffile

from harness import ROOT, settings
from small_jobs import SMALL_JOBS, write_inputs


def offered_values(help_text):
    """Each choice, the other value of each flag, and each extension that the help of a file names."""
    for name, kind, rest in re.findall(r"^  (\w+) \((\w+)(.*)", help_text, re.MULTILINE):
        choices = re.match(r" in \[(.*?)\]", rest)
        if choices:
            yield from ((name, choice) for choice in choices[1].split(", "))
        elif kind == "bool":
            yield name, "false" if rest.startswith(", default true") else "true"
        elif name.endswith("_file") and "write" in rest:
            yield from ((name, f"written{extension}") for extension in re.findall(r" (\.\w+)", rest))


def volume_in(path):
    if path.suffix != ".h5":
        return (mrcfile.read if path.suffix == ".mrc" else tifffile.imread)(path)
    with h5py.File(path) as file:
        assert file["volume"].attrs["spacing"] == 6500
        return file["volume"][()]


def is_finite(outputs):
    return all(is_finite(value) if isinstance(value, dict) else np.isfinite(value).all() for value in outputs.values())


@pytest.mark.gpu
@pytest.mark.parametrize("recipe", sorted(path.stem for path in (ROOT / "pipelines").glob("*.yaml")))
def test_each_offered_value_runs(gp, recipe):
    write_inputs(gp)
    offered = list(offered_values(gp.command("recipes", recipe).stdout))
    assert offered or recipe == "sphere_inpaint"
    for params in [{}, *({name: value} for name, value in offered)]:
        done = gp.run(recipe, *settings(**SMALL_JOBS[recipe] | params))
        assert is_finite(done.outputs), params
        if "volume_file" in params:
            assert np.array_equal(volume_in(done.directory / params["volume_file"]), done.outputs["volume"])
