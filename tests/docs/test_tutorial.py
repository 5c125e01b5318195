"""The tutorial's recipe works on a reader's own data."""

import numpy as np
import pytest

from docs.blocks import blocks
from harness import ROOT, relative_error, settings


def scan(gp, scale=1, stored=lambda kspace: kspace):
    """Returns the recipe, the image's magnitude and the k-space."""
    (recipe,) = (text for _, text in blocks(ROOT / "docs" / "first-recipe.md") if text.startswith("# mri.yaml"))
    y, x = np.mgrid[-1:1:64j, -1:1:64j]
    truth = scale * ((x**2 + y**2 < 0.6) - 0.5 * (abs(x) + abs(y - 0.2) < 0.3))
    sampled = (abs(np.fft.fftfreq(64)) < 0.08) | (np.random.default_rng(0).random(64) < 0.3)
    kspace = sampled[:, None] * np.fft.fft2(truth * np.exp(1j * (1 + x + y**2)), norm="ortho")
    np.savez(gp.folder / "mine.npz", kspace=stored(kspace))
    return gp.write("mri.yaml", recipe), truth, kspace


@pytest.mark.parametrize("scale", [1e-9, 1e-4, 1, 1e3, 1e9])
def test_it_reconstructs_data_of_any_scale_with_a_phase(gp, scale):
    recipe, truth, kspace = scan(gp, scale)
    image = gp.run(recipe, *settings(data="mine.npz", group="/")).outputs["image"]
    assert relative_error(image, truth) < 0.25 * relative_error(abs(np.fft.ifft2(kspace, norm="ortho")), truth)


def test_it_refuses_centred_k_space(gp):
    recipe, _, _ = scan(gp, stored=np.fft.fftshift)
    gp.refuses(recipe, "zero frequency must be in the corner", *settings(data="mine.npz", group="/"))
