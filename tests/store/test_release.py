"""What version 0.1.0 stored. Never make the archive again: it stands for the files that users have.

It has small inputs, a finished run of each shipped recipe, and for those with stages one that stopped at a checkpoint.
"""

import tarfile
from pathlib import Path

import pytest

from harness import Finished, listing, relative_error

RECIPES = "tomo_fbp tomo_tv tomo_kplanes ptycho xtal_refine fit_map sphere_inpaint".split()


@pytest.fixture(autouse=True)
def stored(gp):
    with tarfile.open(Path(__file__).parent / "release_0.1.0.tar.xz") as archive:
        archive.extractall(gp.folder, filter="data")


def run(gp, name, directory, *flags, **options):
    return gp.run(name, "--params", f"{name}.params", *flags, directory=directory, **options)


def assert_alike(got, want):
    """Another build, or the GPU, may round otherwise; and Adam moves a weight with no gradient by rounding alone."""
    assert got.keys() == want.keys()
    for name, value in want.items():
        if isinstance(value, dict):
            assert_alike(got[name], value)
        else:
            assert relative_error(got[name], value) < 1e-3 or abs(got[name] - value).max() < 1e-4, name


def outputs_in(directory):
    return Finished(0, "", "", directory).outputs


@pytest.mark.parametrize("name", RECIPES)
def test_a_result_opens_is_found_finished_and_reruns(gp, name):
    assert "data.outputs." in gp.command("inspect", f"finished/{name}/result.h5").stdout
    assert "already finished" in run(gp, name, f"finished/{name}", "--resume").stderr
    gp.command("rerun", f"finished/{name}", "-o", "again", status=None)
    assert_alike(outputs_in(gp.folder / "again"), outputs_in(gp.folder / "finished" / name))


@pytest.mark.gpu
@pytest.mark.parametrize("name", [name for name in RECIPES if name not in ("tomo_fbp", "fit_map")])
def test_a_checkpoint_resumes_through_one_of_this_version_s(gp, name):
    assert "resuming" in run(gp, name, f"stopped/{name}", "--resume", debug="stop=1", status=75).stderr
    assert_alike(run(gp, name, f"stopped/{name}", "--resume").outputs, outputs_in(gp.folder / "finished" / name))


def test_only_a_stored_run_still_guesses_at_decimal_commas(gp):
    assert "ambiguous" in run(gp, "tomo_kplanes", "new", status=2).stderr


def test_force_tells_its_files_from_those_changed_since(gp):
    run(gp, "tomo_fbp", "finished/tomo_fbp", "--force")
    with open(gp.folder / "finished/xtal_refine/refined.cif", "a") as model:
        model.write("# rebuilt by hand\n")
    assert "has been changed" in run(gp, "xtal_refine", "finished/xtal_refine", "--force", status=2).stderr


def test_a_sweep_goes_on(gp):
    gp.on_recipe("sweep", "tomo_fbp", "--params", "tomo_fbp.params", "--over", "centre=7,9", "-o", "sweep")
    assert listing(gp.folder / "sweep") == ["centre=7", "centre=8", "centre=9", "sweep.csv"]
    assert (gp.folder / "sweep" / "sweep.csv").read_text().count("done") == 3
