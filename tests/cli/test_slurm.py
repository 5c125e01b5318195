import csv
import os
import subprocess

import h5py
import pytest

from cli import slurm as cluster
from runs import assert_same, contents, minibatches, wait_for

LABELLED = {"params": {"label": "plain", "n": 1}, "outputs": {"x": "n"}}
AWKWARD = "a b; touch made $(touch made) `touch made` 'it''s' \"x\" \\\n#SBATCH --nodes=9"


def test_the_script_says_what_was_asked_and_a_dry_run_writes_nothing(gp):
    flags = ["--partition", "gpu", "--account", "lab-7", "--time", "1-00:00:00", "--nodes", 2, "--gpus", 4]
    script = gp.command("submit", gp.recipe(LABELLED), *flags, "--over", "n=1,2,3", "--dry-run").stdout
    wanted = (
        "partition=gpu account=lab-7 time=1-00:00:00 nodes=2 ntasks-per-node=4 gres=gpu:4 array=0-2 signal=USR1@300"
    )
    for directive in [*wanted.split(), "requeue"]:
        assert f"\n#SBATCH --{directive}\n" in script
    assert "--device cuda" in script and os.listdir(gp.folder) == ["recipe.yaml"]


def test_a_param_reaches_the_run_as_it_was_typed(gp):
    script = gp.command("submit", gp.recipe(LABELLED), "--set", f"label={AWKWARD}", "-o", "a b", "--dry-run").stdout
    subprocess.run(["bash", "-c", f'srun() {{ "$@"; }}\n{script}'], check=True)
    with h5py.File(gp.folder / "a b" / "result.h5") as result:
        assert result["provenance/params/label"].asstr()[()] == AWKWARD
    assert not (gp.folder / "made").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--partition", "a\ntouch made"], "--partition takes a plain name"),
        (["--time", "2h"], "--time takes minutes"),
        (["--nodes", "0"], "--nodes takes a positive whole number"),
        (["--set", "m=1"], "has no param 'm'"),
    ],
)
def test_a_mistake_is_found_before_the_queue(gp, flags, cause):
    assert cause in gp.command("submit", gp.recipe(LABELLED), *flags, status=2).stderr


@pytest.fixture(scope="module")
def slurm():
    with cluster.one_node() as running:
        yield running


@pytest.mark.heavy
def test_a_job_on_two_ranks_requeues_and_ends_with_the_same_bits(gp, slurm):
    """The steps are few and slow, as on a busy machine each meeting of the ranks takes a time slice or more."""
    recipe, directory = minibatches(gp, shards=2, epochs=60), gp.folder / "job"
    recipe["graph"]["loss"] += " + mean(sin(sum(x) * linspace(0, 1, 2^19)))"
    flags = ["-o", directory, "--tasks", 2, "--time", 30, "--checkpoint-every", 0.2, "--device", "cpu"]
    job = gp.command("submit", gp.recipe(recipe), *flags, env=slurm.env).stdout.split()[-1]
    wait_for(lambda: (directory / "checkpoint.h5").exists() or slurm.is_empty())
    slurm.ask("scancel", "--signal=USR1", job)
    wait_for(slurm.is_empty, 200)
    log = directory / f"slurm-{job}.out"
    assert "stopped at the checkpoint" in log.read_text() and "resuming from" in log.read_text(), log.read_text()
    assert "Restarts=1" in slurm.ask("scontrol", "show", "job", job)
    log.unlink(), (directory / "job.sh").unlink()
    assert_same(contents(directory), contents(gp.run(recipe, "--device", "cpu").directory))


@pytest.mark.heavy
def test_a_sweep_as_a_job_array(gp, slurm):
    gp.command("submit", gp.recipe(LABELLED), "-o", "out", "--over", "n=4,5,6", env=slurm.env)
    wait_for(slurm.is_empty)
    assert [row["x"] for row in csv.DictReader((gp.folder / "out" / "sweep.csv").open())] == ["4", "5", "6"]
