"""Random targets and templates, and their local correlation in float64."""

import numpy as np
from scipy import ndimage


def offsets(shape):
    """[Z, Y, X, 3], as (x, y, z)."""
    axes = [np.where(np.arange(n) <= min(shape) // 2, np.arange(n), np.arange(n) - n) for n in shape]
    return np.stack(np.meshgrid(*axes, indexing="ij")[::-1], axis=-1)


def rotate(volume, rotation, linear):
    u = offsets(volume.shape)
    source = np.moveaxis(u @ rotation.astype(float), -1, 0)[::-1]
    source = source if linear else np.sign(source) * np.floor(abs(source) + 0.5)
    inside = np.sum(u**2, axis=-1) <= (min(volume.shape) // 2) ** 2
    return inside * ndimage.map_coordinates(volume.astype(float), source, order=1, mode="grid-wrap")


def lcc(target, template, mask, rotation, laplace=True):
    def correlate(a, b):
        return np.fft.ifftn(np.conj(np.fft.fftn(a)) * np.fft.fftn(b)).real

    f, template, inside = target / target.max().astype(float), template.astype(float), mask != 0
    active = f > 0.05
    if laplace:
        f, template = ndimage.laplace(f, mode="wrap"), ndimage.laplace(template, mode="wrap")
    weighted = template * mask
    pattern = rotate(mask * (weighted - weighted[inside].mean()) / weighted[inside].std(), rotation, True)
    turned = rotate(mask, rotation, False)
    variance = inside.sum() * correlate(turned**2, f**2) - correlate(turned, f) ** 2
    scores = active & (variance > 1e-6 * inside.sum() * np.sum(mask**2) * np.mean(f**2))
    return scores * correlate(pattern, f) / np.sqrt(np.where(scores, variance, 1))


def problem(shape, mask_radius, seed=0):
    """The target has planes with no active voxel, across each axis."""
    rng = np.random.default_rng(seed)
    target = rng.uniform(-0.5, 1, shape)
    target[1], target[:, 2], target[:, :, 0] = target[1] / 30, target[:, 2] / 30, target[:, :, 0] / 30
    mask = (np.linalg.norm(offsets(shape), axis=-1) <= mask_radius) * rng.integers(0, 4, shape)
    volumes = {"target": target, "template": rng.normal(size=shape), "mask": mask}
    return {name: volume.astype("float32") for name, volume in volumes.items()}
