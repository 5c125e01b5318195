"""On a file system without locks, a lease keeps two runs out of one directory."""

import signal

import pytest

from harness import finish, listing
from install.prefixes import shell
from runs import STOPPED, wait_for

pytestmark = pytest.mark.heavy

NO_LOCKS = """#define _GNU_SOURCE
#include <errno.h>
#include <linux/fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>
int fcntl(int file, int command, void *argument) {
    if (command == F_OFD_GETLK || command == F_OFD_SETLK || command == F_OFD_SETLKW) {
        errno = ENOSYS;
        return -1;
    }
    return syscall(SYS_fcntl, file, command, argument);
}
int fcntl64(int file, int command, void *argument) __attribute__((alias("fcntl")));
"""
COUNTING = {
    "params": {"count": 10**12},
    "variables": {"x": {"init": 0.0}},
    "stages": [{"assign": {"x": "x + 1"}, "steps": "count"}],
    "outputs": {"x": "x"},
}


@pytest.fixture
def no_locks(gp):
    shell("cc", "-shared", "-fPIC", gp.write("no_locks.c", NO_LOCKS), "-o", gp.folder / "no_locks.so")
    return {"LD_PRELOAD": str(gp.folder / "no_locks.so"), "ASAN_OPTIONS": "verify_asan_link_order=0"}


def test_a_second_run_is_refused_while_the_first_lives(gp, no_locks):
    out = gp.folder / "out"
    running = gp.start("run", gp.recipe(COUNTING), "-o", out, "--device", "cpu", "--checkpoint-every", 1, env=no_locks)
    try:
        wait_for((out / "checkpoint.h5").exists)
        assert ".gradpipe.lease" in listing(out)
        assert "in use by another run" in gp.run(COUNTING, "--resume", directory=out, env=no_locks, status=2).stderr
    finally:
        running.send_signal(signal.SIGTERM)
    assert "warning" not in finish(running, STOPPED).stderr and listing(out) == ["checkpoint.h5"]


def test_the_lease_of_a_killed_run_expires(gp, no_locks):
    gp.write("out/.gradpipe.lease", "")
    done = gp.run(COUNTING, "--set", "count=3", directory="out", env=no_locks)
    assert done.outputs["x"] == 3 and listing(done.directory) == ["report.html", "result.h5"]


def test_the_tasks_of_a_sweep_take_turns_at_its_table(gp, no_locks):
    words = ["sweep", gp.recipe(COUNTING), "-o", "out", "--device", "cpu", "--over", "count=1,2,3,4"]
    for task in [gp.start(*words, "--point", point, env=no_locks) for point in range(4)]:
        finish(task)
    assert (gp.folder / "out/sweep.csv").read_text().count("done") == 4
