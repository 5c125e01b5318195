"""A large checkpoint is written while the run goes on. With the debug word `stream`, every one is large."""

import os
import signal

import h5py
import pytest

from harness import finish, listing, read_group
from install.prefixes import shell
from runs import STOPPED, assert_same, contents, minibatches, wait_for
from script.scripting import scripted

# It fails the writes of every thread but the first, or holds them while there is a file named `hold`.
DISK = """#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
ssize_t pwrite(int file, const void *data, size_t length, off_t offset) {
    if (gettid() != getpid() && getenv("DISK_IS_FULL")) {
        errno = ENOSPC;
        return -1;
    }
    while (gettid() != getpid() && access("hold", F_OK) == 0) {
        close(creat("held", 0600));
        usleep(1000);
    }
    return syscall(SYS_pwrite64, file, data, length < 7 ? length : length / 2, offset);
}
"""
ALWAYS = ("--checkpoint-every", 0)


@pytest.fixture
def disk(gp):
    shell("cc", "-shared", "-fPIC", gp.write("disk.c", DISK), "-o", gp.folder / "disk.so")
    return {"LD_PRELOAD": str(gp.folder / "disk.so"), "ASAN_OPTIONS": "verify_asan_link_order=0"}


def saved(directory):
    with h5py.File(directory / "checkpoint.h5") as file:
        return {name: read_group(file[name]) for name in ("variables", "loop", "place", "work") if name in file}


def start(gp, recipe, *flags, **options):
    return gp.start("run", gp.recipe(recipe), "-o", "out", "--device", gp.device, "--resume", *flags, **options)


def with_held_write(gp, disk, recipe):
    """A run that has resumed at step 3, and whose next checkpoint the disk is holding up."""
    directory = gp.run(recipe, debug="stream stop=4", status=STOPPED, directory="out").directory
    gp.write("hold", "")
    running = start(gp, recipe, *ALWAYS, debug="stream", env=disk)
    try:
        wait_for((gp.folder / "held").exists)
    except AssertionError:
        running.kill()
        raise
    return running, directory


@pytest.mark.gpu
def test_a_killed_run_resumes_from_it_to_the_same_bits(gp):
    """The tensors take several pieces each, and the steps that follow overwrite them."""
    recipe = {
        "variables": {"x": {"init": "uniform(size=[9000001])"}, "z": {"init": "expi(arange(5))"}},
        "stages": [{"minimize": "sum((x - 2 * at_start(x))^2) + sum(abs2(z))", "optimizer": "adam", "steps": 10**9}],
        "outputs": {"z": "z"},
    }
    running = start(gp, recipe, "--checkpoint-every", 0.1, debug="")
    try:
        wait_for(lambda: (gp.folder / "out/checkpoint.h5").exists() and "loop" in saved(gp.folder / "out"))
    finally:
        running.kill()
    finish(running, -signal.SIGKILL)
    step = saved(gp.folder / "out")["loop"]["step"]
    resumed = saved(gp.run(recipe, "--resume", debug="stop=2", status=STOPPED, directory="out").directory)
    assert resumed["loop"]["step"] == step + 2
    assert_same(
        resumed["variables"], saved(gp.run(recipe, debug=f"stop={step + 3}", status=STOPPED).directory)["variables"]
    )


@pytest.mark.parametrize("debug", ["stream", "stream uncached", "poison"])
def test_only_a_large_one_that_fits_in_memory_gets_a_snapshot(gp, debug):
    recipe = minibatches(gp)
    recipe["variables"]["x"]["init"] = "collect(mean(frames[item] / 99, axis=0), arange(23), 5, 'sum')"
    run = gp.run(recipe, *ALWAYS, "--profile", debug=debug)
    assert run.read("profile")["checkpoints"]["snapshot_bytes"].any() == (debug == "stream")
    assert_same(run.outputs, gp.run(recipe, debug=debug).outputs)


def test_a_kill_during_the_write_leaves_the_last_checkpoint(gp, disk):
    recipe = minibatches(gp)
    running, directory = with_held_write(gp, disk, recipe)
    running.kill()
    finish(running, -signal.SIGKILL)
    assert saved(directory)["loop"]["step"] == 3
    gp.run(recipe, "--resume", debug="stream", directory="out")
    assert_same(contents(directory), contents(gp.run(recipe, debug="stream").directory))


def test_a_stop_during_the_write_leaves_a_later_checkpoint(gp, disk):
    running, directory = with_held_write(gp, disk, minibatches(gp, epochs=10**9))
    running.send_signal(signal.SIGTERM)
    (gp.folder / "hold").unlink()
    finish(running, STOPPED)
    assert os.listdir(directory) == ["checkpoint.h5"] and saved(directory)["loop"]["step"] > 4


def test_a_run_that_ends_during_the_write_leaves_only_its_results(gp, disk):
    recipe = minibatches(gp)
    running, directory = with_held_write(gp, disk, recipe)
    (gp.folder / "hold").unlink()
    finish(running)
    assert_same(contents(directory), contents(gp.run(recipe, debug="stream").directory))


def test_a_run_that_fails_waits_for_the_write(gp, disk):
    running, directory = with_held_write(gp, disk, scripted(gp, "assert(problem.step < 4)", steps=9))
    has_failed = any("assertion failed" in line for line in running.stderr)
    (gp.folder / "hold").unlink()
    assert has_failed and finish(running, None).status > 0
    assert saved(directory)["loop"]["step"] == 4 and not any(directory.glob("*.partial"))


def test_a_full_disk_fails_the_run_and_leaves_the_last_checkpoint(gp, disk):
    recipe = minibatches(gp, epochs=10**9)
    checkpoint = gp.run(recipe, debug="stream stop=4", status=STOPPED, directory="out").directory / "checkpoint.h5"
    before = checkpoint.read_bytes()
    failed = finish(start(gp, recipe, "--checkpoint-every", 0.2, debug="stream", env=disk | {"DISK_IS_FULL": "1"}), 1)
    assert failed.stderr.count("checkpoint.h5': No space left on device; the last checkpoint is intact") == 1
    assert listing(checkpoint.parent) == [checkpoint.name, "report.html"] and checkpoint.read_bytes() == before
