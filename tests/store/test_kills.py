"""Every example survives SIGKILL at any moment."""

import random
import shutil
import signal
import time

import h5py
import pytest

from harness import EXAMPLES, finish
from runs import assert_same, contents, long_output

pytestmark = pytest.mark.heavy
ONE_OF_EACH_FAMILY = ["phantom", "helix", "docking", "multislice", "tilt_series", "winds"]


def kill_soon(running, directory, seconds, in_a_write):
    """Returns whether a file was half written then."""
    deadline = time.monotonic() + seconds
    while running.poll() is None and (
        time.monotonic() < deadline or (in_a_write and not any(directory.glob(".*.partial")))
    ):
        time.sleep(0.0002 if time.monotonic() > deadline else 0.002)
    running.kill()
    return any(directory.glob(".*.partial"))


def survive_kills(gp, recipe, debug=""):
    """A run that finishes before it has had all its kills is compared, and begun again."""
    began = time.monotonic()
    want = contents(gp.run(recipe, debug=debug).directory)
    seconds, rng, directory = time.monotonic() - began, random.Random(str(recipe)), gp.folder / "killed"
    command = [
        "run",
        gp.recipe(recipe),
        "-o",
        directory,
        "--device",
        gp.device,
        "--resume",
        "--checkpoint-every",
        seconds / 200,
    ]
    kills, in_writes, wanted = 0, 0, 20 if gp.device == "cpu" else 4
    while kills < wanted or in_writes < 2:
        running = gp.start(*command, debug=debug)
        half_written = kill_soon(
            running, directory, rng.uniform(0, min(seconds, 0.1 + seconds / 10)), kills % 2 or kills >= wanted
        )
        ended = finish(running, None)
        assert ended.status in (0, -signal.SIGKILL), ended.stderr
        kills, in_writes = kills + (ended.status != 0), in_writes + half_written
        for whole in directory.glob("[!.]*.h5"):
            h5py.File(whole).close()
        if ended.status == 0:
            assert_same(contents(directory), want)
            shutil.rmtree(directory)
    gp.command(*command[:-2], debug=debug)
    assert_same(contents(directory), want)


@pytest.mark.parametrize(
    "example",
    [
        pytest.param(path, id=path.stem, marks=[pytest.mark.gpu] * (path.stem in ONE_OF_EACH_FAMILY))
        for path in EXAMPLES
    ],
)
def test_an_example(gp, example):
    survive_kills(gp, example)


def test_a_long_write(gp):
    recipe = long_output(gp)
    recipe["outputs"]["parts"] = {"value": "arange(100)", "file": "parts/#.h5"}
    survive_kills(gp, recipe, debug="stream")
