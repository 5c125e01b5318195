import csv
import io
import subprocess

import pytest

from harness import listing
from runs import STOPPED

RECIPE = {
    "params": {"rate": 0.1, "label": "plain", "pair": [1, 2]},
    "variables": {"x": {"init": 1.0}},
    "stages": [{"minimize": "sum(pair) * x^2 / 3", "optimizer": "sgd", "options": {"lr": "rate"}, "steps": 2}],
    "outputs": {"x": "x", "all": "[x, x]"},
}


def sweep(gp, *flags, **options):
    done = gp.on_recipe("sweep", RECIPE, "-o", "out", *flags, **options)
    table = (gp.folder / "out" / "sweep.csv").read_text()
    return done, list(csv.DictReader(io.StringIO(table)))


def test_every_combination_gets_a_row(gp):
    done, rows = sweep(gp, "--over", "rate=0.25,5e-1", "--over", "pair=[1,2],[0,0,3]")
    assert [(row["rate"], row["status"], float(row["x"])) for row in rows] == [("0.25", "done", 0.25)] * 2 + [
        ("5e-1", "done", 0)
    ] * 2
    assert done.stdout == (gp.folder / "out" / "sweep.csv").read_text()
    gp.command("rerun", gp.folder / "out" / rows[1]["directory"], "-o", "again")


def test_finished_points_are_skipped_and_stopped_ones_resumed(gp):
    sweep(gp, "--over", "rate=0.25")
    first = gp.folder / "out" / "rate=0.25" / "result.h5"
    written = first.stat().st_mtime_ns
    _, rows = sweep(gp, "--over", "rate=0.25,0.5,0", debug="stop=2", status=STOPPED)
    assert [row["status"] for row in rows] == ["done", "unfinished", "unfinished"]
    done, rows = sweep(gp, "--over", "rate=0.25,0.5,0")
    assert [row["x"] for row in rows] == ["0.25", "0", "1"] and "resuming" in done.stderr
    assert first.stat().st_mtime_ns == written
    sweep(gp, "--over", "rate=0.25", "--force")
    assert first.stat().st_mtime_ns > written


def test_a_point_that_diverges_does_not_end_the_others(gp):
    _, rows = sweep(gp, "--over", "rate=1e38,0.25", status=1)
    assert [(row["status"], row["x"]) for row in rows] == [("failed", ""), ("done", "0.25")]


def test_points_can_run_one_at_a_time(gp):
    for point, finished in ((1, ["unfinished", "done"]), (0, ["done", "done"])):
        assert [row["status"] for row in sweep(gp, "--over", "rate=0.25,0.5", "--point", point)[1]] == finished


def test_text_stays_text(gp):
    _, rows = sweep(gp, "--over", 'label=007,no,1_2344_5678,=1+1,@a,say "x",../up')
    assert [row["label"] for row in rows] == ["007", "no", "1_2344_5678", "'=1+1", "'@a", 'say "x"', "../up"]
    assert '\n"007",done,' in (gp.folder / "out" / "sweep.csv").read_text()
    assert all((gp.folder / "out" / row["directory"]).resolve().parent == gp.folder / "out" for row in rows)
    assert [row["label"] for row in sweep(gp, "--over", "label=['a,b', c]")[1][-2:]] == ["a,b", "c"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "say what to sweep"),
        (["--over", "rate"], "--over takes name=a,b,c"),
        (["--over", "rate="], "--over takes name=a,b,c"),
        (["--over", "rat=1"], "did you mean 'rate'"),
        (["--over", "rate=1,fast"], "must be a number, not 'fast'"),
        (["--over", "rate=1", "--over", "rate=2"], "swept twice"),
        (["--over", "rate=1,2", "--point", "2"], "--point must be from 0 to 1"),
    ],
)
def test_mistakes(gp, flags, cause):
    assert cause in gp.on_recipe("sweep", RECIPE, "-o", "out", *flags, status=2).stderr
    assert not (gp.folder / "out").exists()


def test_a_table_of_the_users_is_kept(gp):
    theirs = gp.write("out/sweep.csv", "mine\n")
    assert "in the way" in gp.on_recipe("sweep", RECIPE, "-o", "out", "--over", "rate=1", status=2).stderr
    assert theirs.read_text() == "mine\n"


def test_earlier_rows_stay_whatever_is_swept_next(gp):
    sweep(gp, "--over", "rate=0.25,1e30", status=1)
    sweep(gp, "--over", "rate=0.5,0.25")
    _, rows = sweep(gp, "--over", "label=a")
    assert [(row["rate"], row["label"], row["status"]) for row in rows] == [
        ("0.25", "plain", "done"),
        ("1e30", "", "failed"),
        ("0.5", "plain", "done"),
        ("0.1", "a", "done"),
    ]
    assert sweep(gp, "--over", "rate=0.25", "--set=pair=2,3", status=2)[1] == rows


def test_a_table_that_the_user_has_changed_is_not_replaced(gp):
    sweep(gp, "--over", "rate=0.25")
    table = gp.folder / "out" / "sweep.csv"
    table.write_text(edited := table.read_text() + "my notes\n")
    assert "has been changed" in sweep(gp, "--over", "rate=0.5", "--force", status=2)[0].stderr
    assert table.read_text() == edited


def test_the_tasks_of_a_job_array_share_more_points_than_slurm_has_indices(gp):
    over = ["--over", "rate=" + ",".join(str(i / 1e4) for i in range(1002))]
    script = gp.on_recipe("submit", RECIPE, "-o", "out", "--dry-run", *over).stdout
    assert "--array=0-999\n" in script
    task = f'srun() {{ "$@"; }}; SLURM_ARRAY_TASK_ID=1\n{script}'
    subprocess.run(["bash", "-c", task], check=True, capture_output=True)
    assert listing(gp.folder / "out") == ["rate=0.0001", "rate=0.1001", "sweep.csv"]


def seeded(gp, *flags, **options):
    """The seed reaches a first value, the order of the batches, and a script's draws."""
    gp.write("kick.lua", "return { defaults = {}, step = function(p) p.variables[1].value:set(math.random()) end }\n")
    recipe = {
        "params": {"gain": 1},
        "variables": {"x": {"init": "normal()"}, "y": {"init": 0}},
        "stages": [
            {"assign": {"x": "x / 2 + gain * item[0]"}, "items": "arange(9)", "batch": 1, "shuffle": True, "epochs": 1},
            {"optimizer": "./kick.lua", "variables": ["y"], "steps": 1},
        ],
        "outputs": {"x": "x", "y": "y"},
    }
    return gp.on_recipe("sweep" if "--over" in flags else "run", recipe, *flags, **options)


def test_a_swept_seed_gives_the_runs_of_those_seeds(gp):
    seeded(gp, "-o", "out", "--over", "gain=1", "--seed", 7)
    seeded(gp, "-o", "out", "--over", "seed=1,-2", "--over", "gain=1", "--point", 1)
    rows = list(csv.DictReader(io.StringIO(seeded(gp, "-o", "out", "--over", "seed=1,-2", "--over", "gain=1").stdout)))
    assert [(row["seed"], row["directory"]) for row in rows] == [
        ("7", "gain=1"),
        ("1", "gain=1,seed=1"),
        ("-2", "gain=1,seed=-2"),
    ]
    assert len({row["y"] for row in rows}) == 3
    for row in rows:
        alone = seeded(gp, "-o", "alone", "--force", "--seed", row["seed"]).stdout
        assert row["x"] in alone and row["y"] in alone
    assert "identical" in gp.command("rerun", "out/gain=1,seed=-2", "-o", "again").stderr
    assert "'x' differs" in gp.command("rerun", "out/gain=1,seed=-2", "-o", "other", "--seed", 3, status=1).stderr


@pytest.mark.parametrize(
    "flags", [["seed=1,0.5"], ["seed=null"], ["seed="], ["seed=1", "--seed", 2], ["seed=1", "--over", "seed=2"]]
)
def test_a_bad_sweep_of_the_seed_is_refused(gp, flags):
    assert "seed" in seeded(gp, "-o", "out", "--over", *flags, status=2).stderr


def test_a_param_named_seed_is_swept_instead(gp):
    recipe = {"params": {"seed": 0}, "outputs": {"given": "seed", "drawn": "normal()"}}
    rows = list(csv.DictReader(io.StringIO(gp.on_recipe("sweep", recipe, "-o", "out", "--over", "seed=4,5").stdout)))
    assert [row["given"] for row in rows] == ["4", "5"] and rows[0]["drawn"] == rows[1]["drawn"]


def test_a_sweep_of_the_seed_is_a_job_array(gp):
    script = gp.command("submit", gp.recipe(RECIPE), "--over", "seed=1,2,3", "--dry-run").stdout
    assert "--array=0-2" in script and "--over seed=1,2,3" in script
