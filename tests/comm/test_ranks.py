"""The number of ranks changes no bit, and one rank's failure ends them all."""

import csv
import signal
import time

import h5py
import pytest

from harness import finish
from runs import (
    SEARCH,
    STOPPED,
    assert_same,
    contents,
    in_pieces,
    long_output,
    minibatches,
    mpirun,
    stored_frames,
    wait_for,
)


def everything(gp):
    """A search, a sharded stage with a line search, collects of each kind, and a streamed output."""
    recipe = minibatches(gp, shards=4, optimizer="lbfgs", options=None)
    recipe["graph"] |= SEARCH["graph"]
    recipe["outputs"] |= SEARCH["outputs"] | long_output(gp)["outputs"]
    recipe["outputs"]["scores"] = "2 * collect(frames[item] @ x, arange(23), 3)"
    recipe["outputs"]["two"] = "collect(1 / (1 + frames[item]), [4, 9], 1)"
    recipe["outputs"]["total"] = "collect(sum(frames[item] * x, axis=0), arange(23), 2, 'sum')"
    return recipe


@pytest.mark.gpu
def test_one_two_and_three_ranks_give_the_same_bits(gp):
    recipe = everything(gp)
    alone = gp.run(recipe, debug="poison stream")
    for count in (1, 2, 3):
        shared = gp.run(recipe, debug="poison stream", prefix=mpirun(count))
        assert_same(contents(shared.directory), contents(alone.directory))
        assert shared.read("provenance")["ranks"] == count and shared.stderr.count("wrote") == 1


@pytest.mark.heavy
def test_a_run_resumes_on_any_number_of_ranks(gp):
    recipe = everything(gp)
    chances = [5, 4, 6, 4, 5, 3, 7, 4, 5, 6, 7, 4, 9, *range(10, 99, 9)]
    found, stops = in_pieces(gp, recipe, chances, debug="poison stream", prefixes=[mpirun(2), (), mpirun(3)])
    assert stops > 8
    assert_same(found, contents(gp.run(recipe, debug="stream").directory))


def test_a_signal_to_the_launcher_stops_every_rank(gp):
    command = ["run", gp.recipe(minibatches(gp, shards=2, epochs=10**9)), "-o", "out", "--checkpoint-every", 0.05]
    running = gp.start(*command, "--device", gp.device, prefix=mpirun(2))
    try:
        wait_for((gp.folder / "out" / "checkpoint.h5").exists)
    finally:
        running.send_signal(signal.SIGUSR1)
    finish(running, STOPPED)


def test_one_rank_with_an_unreadable_part_ends_them_all(gp):
    inputs = stored_frames(gp)
    with h5py.File(gp.folder / "frames.h5", "r+") as file:
        file["frames"].id.write_direct_chunk((2, 0), b"not gzip")
    recipe = {"inputs": inputs, "outputs": {"x": "collect(2 * frames[item], arange(23), 2)"}}
    began = time.monotonic()
    failed = gp.run(recipe, debug="stream", prefix=mpirun(2), status=2)
    assert time.monotonic() - began < 20
    assert "rank 1: recipe.yaml" in failed.stderr and "cannot read /frames" in failed.stderr
    assert not (failed.directory / "result.h5").exists()


def test_a_mistake_that_all_ranks_meet_is_said_once(gp):
    assert gp.run({"outputs": {"x": "nothing"}}, prefix=mpirun(3), status=2).stderr.count("is not defined") == 1


def test_ranks_share_out_each_values_and_the_points_of_a_sweep(gp):
    recipe = {
        "params": {"n": {"default": 1, "each": True}},
        "outputs": {"x": "collect(sum(n * item), arange(9), 2, 'sum')"},
    }
    done = gp.run(recipe, "--set", "n=1,2", prefix=mpirun(3), directory="each")
    assert sorted(done.stdout.splitlines()) == ["n=1/x: 36", "n=2/x: 72"]
    assert [h5py.File(done.directory / name / "result.h5")["provenance/ranks"][()] for name in ("n=1", "n=2")] == [2, 1]
    table = gp.on_recipe("sweep", recipe, "--over", "n=1,2,3", prefix=mpirun(2)).stdout
    assert [row["x"] for row in csv.DictReader(table.splitlines())] == ["36", "72", "108"]


def test_a_plain_run_loads_no_mpi(gp):
    loading = gp.run({"outputs": {"x": "1"}}, env={"LD_DEBUG": "files"}).stderr
    assert "libhdf5" in loading and "libmpi" not in loading


def test_tasks_that_cannot_meet_are_each_on_their_own(gp):
    step = {"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "1", "SLURM_LOCALID": "1"}
    assert gp.run({"outputs": {"x": "1"}}, env=step).outputs["x"] == 1


def test_independent_ranks_do_their_own_runs(gp):
    recipe = gp.recipe({"params": {"a": 0}, "outputs": {"x": "10 * a"}})
    own = ["sh", "-c", 'exec "$@" --set a=$OMPI_COMM_WORLD_RANK -o task$OMPI_COMM_WORLD_RANK', "sh"]
    gp.on_recipe("run", recipe, "--independent", prefix=[*mpirun(2), *own])
    assert [contents(gp.folder / f"task{rank}")["outputs"]["x"] for rank in (0, 1)] == [0, 10]


@pytest.mark.parametrize("ranks", [2, 4])
@pytest.mark.parametrize("taken", ["a", "b"])
def test_all_ranks_pass_over_a_file_whose_directory_is_refused(gp, ranks, taken):
    gp.save("a.h5", x=1)
    gp.save("b.h5", x=2)
    recipe = {
        "params": {"scan": {"type": "path", "each": True}},
        "inputs": {"x": {"file": "${scan}", "dataset": "x"}},
        "outputs": {"x": "x"},
    }
    (gp.folder / "elsewhere").mkdir()
    (gp.folder / "out").mkdir()
    (gp.folder / "out" / f"scan={taken}").symlink_to(gp.folder / "elsewhere")
    prefix = ["timeout", "60", *mpirun(ranks)]
    done = gp.run(recipe, "--set=scan=a.h5,b.h5", "--force", prefix=prefix, directory="out", status=2)
    assert done.stdout.splitlines() == [{"a": "scan=b/x: 2", "b": "scan=a/x: 1"}[taken]]
    assert not any((gp.folder / "elsewhere").iterdir())
