"""Outputs as PNG, and a stage's preview."""

import numpy as np
import pytest
from PIL import Image

from harness import listing

GROWING = {
    "variables": {"x": {"init": 0, "shape": [30, 40]}},
    "graph": {"ramp": "linspace(0, 1, 40) * ones([30, 1])"},
    "stages": [
        {"minimize": "sum((x - ramp)^2)", "optimizer": "sgd", "options": {"lr": 0.1}, "steps": 40, "preview": "x"}
    ],
    "outputs": {"x": "x"},
}


def written(gp, array, **keys):
    done = gp.run({"inputs": gp.save(a=array), "outputs": {"a": {"value": "a", "file": "a.png"} | keys}})
    return np.array(Image.open(done.directory / "a.png"))


def test_an_image_is_grey_between_its_limits(gp):
    levels = np.random.default_rng(0).integers(0, 256, (20, 30))
    assert np.array_equal(written(gp, levels, min=0, max=255), levels)
    assert np.array_equal(written(gp, -levels, min=-100, max=-355), np.clip(levels - 100, 0, 255))
    assert written(gp, levels, colours="heat").shape == (20, 30, 3)


def test_three_channels_are_red_green_and_blue(gp):
    levels = np.random.default_rng(1).integers(0, 256, (20, 30, 3))
    assert np.array_equal(written(gp, levels / 255), levels)


def test_a_volume_gives_three_slices_and_a_complex_image_two_parts(gp):
    levels = np.random.default_rng(2).integers(0, 256, (5, 7, 9))
    sheet = written(gp, levels, min=0, max=255)
    assert np.array_equal(sheet[:, :9], levels[2]) and np.array_equal(sheet[:5, 13:22], levels[:, 3])
    assert np.array_equal(sheet[:5, 26:], levels[:, :, 4])
    sheet = written(gp, 1j * levels[0], min=0, max=255)
    assert sheet.shape == (7, 22, 3) and np.array_equal(sheet[:, :9, 0], levels[0])


def test_what_is_no_picture_is_refused(gp):
    gp.refuses({"outputs": {"a": {"value": "ones([5])", "file": "a.png"}}}, r"not shape \[5\]")
    gp.refuses({"outputs": {"a": {"value": "ones([5, 5])", "file": "a.png", "min": "[0, 1]"}}}, "one number")
    stage = GROWING["stages"][0]
    gp.refuses(GROWING | {"stages": [stage | {"preview": "x[0]"}]}, "an image or a volume")
    gp.refuses(GROWING | {"stages": [stage | {"preview": "x[item]", "items": "arange(30)", "batch": 10}]}, "'item'")


@pytest.mark.gpu
@pytest.mark.parametrize("preview", ["x", "complex(x, 0)"])
def test_a_preview_shows_the_variable_and_changes_no_bit(gp, preview):
    stage = GROWING["stages"][0]
    done = gp.run(GROWING | {"stages": [stage | {"preview": preview, "preview_seconds": 0}]})
    picture = np.array(Image.open(done.directory / "preview.png").convert("RGB"))[:, :40, 0]
    assert np.abs(picture - 255 * np.linspace(0, 1, 40)).max() <= 1
    plain = gp.run(GROWING | {"stages": [stage | {"preview": None}]})
    assert plain.outputs["x"].tobytes() == done.outputs["x"].tobytes()
    assert not (plain.directory / "preview.png").exists()


def test_a_preview_is_there_before_the_end_and_belongs_to_the_run(gp):
    directory = gp.run(GROWING, directory="out", debug="stop=5", status=75).directory
    assert Image.open(directory / "preview.png").size == (40, 30)
    gp.run(GROWING, "--resume", directory="out")
    assert listing(directory) == ["preview.png", "report.html", "result.h5"]
    gp.run({"outputs": {"x": 1}}, "--force", directory="out")
    assert not (directory / "preview.png").exists()
    theirs = gp.write("out/preview.png", "mine")
    assert "in the way" in gp.run(GROWING, "--force", directory="out", status=2).stderr
    assert theirs.read_text() == "mine"
