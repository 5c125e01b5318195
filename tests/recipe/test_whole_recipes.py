"""The deblurring example, against its truth."""

import numpy as np
import pytest

from harness import ROOT, relative_error


def deblur(gp, recipe):
    truth = np.zeros((3, 32, 40))
    truth[:, 8:20, 10:18], truth[:, 14:27, 24:33] = 1, 0.5
    y, x = np.fft.fftfreq(32, 1 / 32)[:, None], np.fft.fftfreq(40, 1 / 40)
    psf = np.exp(-(x**2 + y**2) / 4.5)
    psf /= psf.sum()
    images = np.fft.ifft2(np.fft.fft2(truth) * np.fft.fft2(psf)).real
    gp.save(images=images, psf=psf)
    done = gp.run(recipe, "--set", "data=data.h5")
    sharp = done.outputs["sharp"]
    assert relative_error(sharp, truth) < 0.3 * relative_error(images, truth) and sharp.min() >= 0
    np.testing.assert_array_equal(np.fromfile(done.directory / "sharp.mrc", "f4", offset=1024), sharp.ravel())
    history = done.history["deblur"]
    assert list(history["step"]) == list(range(200))
    np.testing.assert_allclose(history["loss"], history["misfit"] + 1e-3 * history["roughness"], rtol=1e-5)
    assert np.float32(done.stdout.removeprefix("misfit: ")) == done.outputs["misfit"]


@pytest.mark.gpu
def test_the_deblurring_example(gp):
    deblur(gp, ROOT / "examples" / "deblur.yaml")
