"""The layers that are timed, on equiangular grids. Their fields are the params of the recipes beside this file."""

from dataclasses import dataclass
from math import prod

import numpy as np

from timing import BYTES_A_SECOND, FLOPS, Figures, floor

Shape = tuple[int, int]
WIDE, NARROW = 0.07421085008479826, 0.02771993517873347  # cutoffs
QUARTER_DEGREE, HALF_DEGREE = (721, 1440), (360, 720)


@dataclass
class Convolution:
    inputs: int
    outputs: int
    in_shape: Shape
    out_shape: Shape
    cutoff: float
    batch: int = 1
    groups: int = 1
    basis: str = "harmonic"
    kernel_shape: Shape = (3, 3)
    norm: str = "mean"
    transposed: bool = False

    def floor(self) -> Figures:
        """The larger of its bytes and the mixing of nine filters' channels."""
        moved = 4 * self.batch * (3 * self.inputs * prod(self.in_shape) + 2 * self.outputs * prod(self.out_shape))
        points = prod(self.in_shape if self.transposed else self.out_shape)
        return larger_floor(moved, 6 * 9 * self.batch * self.outputs * self.inputs / self.groups * points)


@dataclass
class Attention:
    channels: int
    heads: int
    in_shape: Shape
    out_shape: Shape
    cutoff: float
    batch: int = 1

    def floor(self) -> Figures:
        """The larger of its bytes and 12 operations for each channel of each pair of neighbours."""
        centre, other = (np.linspace(0, np.pi, rows) for rows, _ in (self.out_shape, self.in_shape))
        turns = np.cos(2 * np.pi * np.arange(self.in_shape[1]) / self.in_shape[1])
        pairs = self.out_shape[1] * sum(
            np.count_nonzero(np.cos(at) * np.cos(near) + np.sin(at) * np.sin(near) * turns >= np.cos(self.cutoff))
            for at in centre
            for near in other[abs(other - at) <= self.cutoff]
        )
        channels = self.batch * self.channels
        return larger_floor(24 * channels * (prod(self.in_shape) + prod(self.out_shape)), 12 * channels * float(pairs))


def larger_floor(moved: float, flops: float) -> Figures:
    return floor(moved) if moved / BYTES_A_SECOND > flops / FLOPS else floor(flops=flops)


@dataclass
class Harmonics:
    channels: int
    rows: int
    columns: int
    degrees: int

    def floor(self) -> Figures:
        """Four transforms. Each multiplies the triangle of complex coefficients by half of the rows."""
        coefficients = self.channels * self.degrees * (self.degrees + 1) // 2
        moved = 4 * self.channels * self.rows * self.columns + 8 * coefficients
        return floor(4 * moved, 4 * 4 * coefficients * ((self.rows + 1) // 2))


TRANSFORMS = {"sht_721": Harmonics(73, *QUARTER_DEGREE, 361)}
LAYERS: dict[str, Convolution | Attention] = {
    "disco_128": Convolution(64, 64, (128, 256), (128, 256), WIDE, 4, 1, "piecewise_linear", (5, 4), "nodal"),
    "disco_local": Convolution(256, 256, HALF_DEGREE, HALF_DEGREE, NARROW),
    "disco_encoder": Convolution(65, 780, QUARTER_DEGREE, HALF_DEGREE, NARROW, groups=65),
    "disco_up": Convolution(64, 64, (128, 256), (256, 512), WIDE, transposed=True),
    "disco_decoder": Convolution(780, 65, QUARTER_DEGREE, QUARTER_DEGREE, NARROW, groups=65),
    "disco_180": Convolution(32, 32, (180, 360), (180, 360), 0.05),
    "disco_181_down": Convolution(24, 40, (181, 360), (91, 180), 0.06, batch=3),
    "disco_121_up": Convolution(37, 19, (121, 243), (242, 486), 0.06, batch=2, transposed=True),
    "attn_128": Attention(128, 4, (128, 256), (128, 256), WIDE, batch=4),
    "attn_256": Attention(256, 4, (256, 512), (256, 512), 0.036959913571644624),
    "attn_down": Attention(64, 1, QUARTER_DEGREE, HALF_DEGREE, NARROW),
    "attn_180": Attention(32, 2, (180, 360), (180, 360), 0.05),
    "attn_145": Attention(72, 3, (145, 289), (145, 289), 0.07, batch=3),
}
NEAREST = {
    "disco_180": "disco_128",
    "disco_181_down": "disco_128",
    "disco_121_up": "disco_up",
    "attn_180": "attn_256",
    "attn_145": "attn_128",
}
