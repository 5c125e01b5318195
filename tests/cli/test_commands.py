"""What each command prints, and where."""

import os
import pty
import re
import subprocess

import pytest

FIT = {
    "variables": {"x": {"init": "linspace(1, 2, 4000)"}},
    "graph": {"spectrum": "rfft(exp(x) * 2 + 1)", "loss": "mean(abs2(spectrum))"},
    "stages": [{"name": "fit", "minimize": "loss", "optimizer": "adam", "steps": 6, "log": ["loss"]}],
    "outputs": {"x": "x", "count": "size(x)", "positive": "min(x) > 0"},
}


def test_help_and_version(gp):
    usage = gp.command("--help").stdout
    assert all(word in usage for word in ["run RECIPE", "check RECIPE", "--set", "exit status"])
    assert gp.command(status=2).stderr == usage
    assert re.fullmatch(r"gradpipe \d+\.\d+\.\d+\n", gp.command("--version").stdout)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("rnu recipe.yaml", "no command 'rnu'"),
        ("run", "name a recipe"),
        ("run absent.yaml", "No such file"),
        ("run tomo_vt", "did you mean 'tomo_tv'"),
        ("run recipe.yaml --froce", "no option '--froce'"),
        ("run recipe.yaml --seed", "a value must follow"),
        ("run recipe.yaml steps=3", "--set must come before"),
        ("run recipe.yaml --device gpu", "auto, cpu, cuda"),
        ("run recipe.yaml --precision half", "float32 or float64"),
        ("run recipe.yaml --threads 0", "from 1 to"),
        ("run recipe.yaml --seed lucky", "whole number"),
        ("run recipe.yaml --dot", "only graph"),
        ("ops tvv", "did you mean 'tv'"),
    ],
)
def test_a_mistake_in_the_command(gp, words, cause):
    gp.recipe(FIT)
    done = gp.command(*words.split(), status=2)
    assert cause in done.stderr and not done.stdout and not (gp.folder / "runs").exists()


def test_an_absent_gpu_is_not_replaced_in_silence(gp):
    done = gp.command("run", gp.recipe(FIT), "--device", "cuda", env={"CUDA_VISIBLE_DEVICES": ""}, status=2)
    assert "cannot use the GPU" in done.stderr and not (gp.folder / "runs").exists()


def test_scalars_go_to_stdout_and_progress_to_stderr(gp):
    done = gp.run(FIT)
    assert done.stdout == "count: 4000\npositive: true\n"
    assert re.search(r"^fit: step 6/6, loss \S+, \S+ steps/s", done.stderr, re.MULTILINE) and "\r" not in done.stderr
    assert gp.run(FIT, "--quiet").stderr == ""


def test_a_terminal_gets_a_bar(gp):
    screen, terminal = pty.openpty()
    command = [gp.program, "run", gp.recipe(FIT), "--device", gp.device]
    subprocess.run(command, cwd=gp.folder, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    assert "fit: [##########] step 6/6" in shown


def test_check_lists_shapes_and_memory_and_writes_nothing(gp):
    printed = gp.check(FIT).stdout
    assert re.search(r"spectrum: .*complex64.*2001", printed) and re.search(r"memory: .*\(\d+ bytes\)", printed)
    assert os.listdir(gp.folder) == ["recipe.yaml"]


def test_graph_shows_both_passes_and_what_was_fused(gp):
    text = gp.on_recipe("graph", FIT).stdout
    assert "backward" in text and re.search(r"fused.*exp.*multiply.*add", text), text
    dot = gp.on_recipe("graph", FIT, "--dot").stdout
    assert dot.startswith("digraph") and dot.count("{") == dot.count("}") and "->" in dot


@pytest.mark.gpu
def test_gradcheck_passes_a_right_gradient_and_fails_a_wrong_one(gp):
    assert re.search(r"fit: x: relative error \S+, ok", gp.on_recipe("gradcheck", FIT).stdout)
    wrong = FIT | {"graph": {"loss": "sum(x * detach(x))"}}
    assert "differs from finite differences" in gp.on_recipe("gradcheck", wrong, status=1).stderr


@pytest.mark.gpu
def test_profile_times_each_kernel_and_changes_nothing(gp):
    done = gp.run(FIT, "--profile")
    assert "of copy" in done.stderr and "spectrum" in done.stderr
    profile = done.read("profile")
    assert profile["copy_bandwidth"] > 0 and profile["step_seconds"]["fit"] > 0
    assert (profile["kernels"]["seconds"] >= 0).all() and profile["kernels"]["bytes"].max() >= 4 * 4000
    assert done.outputs["x"].tobytes() == gp.run(FIT).outputs["x"].tobytes()


def test_ops_and_recipes_describe_themselves(gp):
    assert all(f"  {name} " in gp.command("ops").stdout for name in ["tv", "fft", "huber", "fold", "nxtomo"])
    assert re.search(r"setting kind \(iso \| sq \| l1", gp.command("ops", "tv").stdout)
    assert "tomo_tv" in gp.command("recipes").stdout
    assert "scan (path, required)" in gp.command("recipes", "tomo_tv").stdout
    assert "HDF5" in gp.command("info").stdout
