"""Simulated scans of Gaussian blobs, whose line integrals and sections are exact at any geometry."""

import h5py
import numpy as np

from harness import settings

DEGREES = np.arange(0, 180, 1.5)
# x, y, z, the deviations across and along the axis, and the attenuation at the middle.
BLOBS = np.array(
    [
        (1, -2, 0, 9, 1e4, 0.02),
        (14, 6, 0, 2, 1e4, 0.08),
        (-9, -13, 0, 1.6, 1e4, 0.1),
        (-12, 9, 0, 2.5, 1e4, 0.05),
    ]
)
BEAM, DARK = 30000, 200


def awkward_angles(rng, views):
    angles = rng.uniform(-7, 7, views)
    angles[: views // 2] = np.arange(views // 2) * np.pi / 4  # the axes and the diagonals
    return angles


def project(degrees=DEGREES, centre=41.3, columns=80, rows=1, blobs=BLOBS, tilt=0.0):
    """[A, rows, columns]. The axis crosses the middle row at `centre`, and is tilted by `tilt` degrees."""
    turn = np.radians(degrees)[:, None, None]
    pixel = (np.arange(columns) - centre) + 1j * (np.arange(rows)[:, None] - (rows - 1) / 2)
    upright = pixel * np.exp(1j * np.radians(tilt))
    views = np.zeros((len(degrees), rows, columns))
    for x, y, z, across, along, peak in blobs:
        sideways = upright.real - x * np.cos(turn) - y * np.sin(turn)
        spread = (sideways / across) ** 2 + ((upright.imag - z) / along) ** 2
        views += peak * np.sqrt(2 * np.pi) * across * np.exp(-spread / 2)
    return views


def section(side, blobs=BLOBS, height=0.0):
    x = np.arange(side) - (side - 1) / 2
    return sum(
        peak * np.exp(-((x - bx) ** 2 + (x[:, None] + by) ** 2) / across**2 / 2 - ((height - z) / along) ** 2 / 2)
        for bx, by, z, across, along, peak in blobs
    )


def slice_error(image, blobs=BLOBS, radius=30, height=0.0):
    x = np.arange(len(image)) - (len(image) - 1) / 2
    inside, truth = np.hypot(x, x[:, None]) < radius, section(len(image), blobs, height)
    return np.linalg.norm((image - truth)[inside]) / np.linalg.norm(truth[inside])


def with_noise(views, deviation):
    return views + np.random.default_rng(7).normal(0, deviation, views.shape)


def frames_of(views, gain=1.0):
    level = np.ones((3, *views.shape[1:]))
    return {"data": DARK + BEAM * gain * np.exp(-views), "data_white": (DARK + BEAM) * level, "data_dark": DARK * level}


def save_scan(gp, scan, degrees=DEGREES, extra=None):
    """`scan` is an attenuation or its frames. `extra` has a number, or one with its units, for each path."""
    with h5py.File(gp.folder / "scan.h5", "w") as file:
        for name, frames in (scan if isinstance(scan, dict) else frames_of(scan)).items():
            file[f"exchange/{name}"] = frames.astype("f4")
        angles = {} if degrees is None else {"exchange/theta": (degrees, "degrees")}
        for path, value in (angles | (extra or {})).items():
            file[path] = value[0] if isinstance(value, tuple) else value
            if isinstance(value, tuple):
                file[path].attrs["units"] = value[1]


def empty_scan(gp, views, rows, columns):
    """Its frames take no room on disk."""
    with h5py.File(gp.folder / "scan.h5", "w") as file:
        for name, count, level in ("data", views, 900), ("data_white", 2, 1000), ("data_dark", 2, 10):
            shape = count, rows, columns
            file.create_dataset(f"exchange/{name}", shape, "u2", chunks=(1, 16, columns), fillvalue=level)
        file.create_dataset("exchange/theta", data=np.arange(views) * 360 / views).attrs["units"] = "degrees"


def run(gp, recipe, scan, degrees=DEGREES, extra=None, **params):
    save_scan(gp, scan, degrees, extra)
    return gp.run(recipe, *settings(scan="scan.h5", **params))


def fbp(gp, scan, degrees=DEGREES, **params):
    return run(gp, "tomo_fbp", scan, degrees, **params).outputs["volume"]
