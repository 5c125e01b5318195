"""The layers that are timed. Their fields are the params of layer.yaml."""

from dataclasses import asdict, dataclass
from math import prod

from timing import Figures, floor


@dataclass
class Layer:
    inputs: int
    outputs: int
    sides: list[int]
    taps: list[int]
    batch: int = 1
    groups: int = 1
    stride: int = 1

    def params(self) -> dict[str, str]:
        return {name: str(value).strip("[]").replace(" ", "") for name, value in asdict(self).items()}

    def floor(self) -> Figures:
        """The larger of its bytes and its arithmetic, in three passes."""
        pixels = self.batch * prod(self.sides)
        results = self.outputs * pixels / self.stride ** len(self.sides)
        terms = self.inputs // self.groups * prod(self.taps)
        of_bytes, of_arithmetic = floor(moved=12 * (self.inputs * pixels + results)), floor(flops=6 * results * terms)
        return max(of_bytes, of_arithmetic, key=lambda row: float(row["floor_ms"]))


LAYERS = {
    "conv_512": Layer(64, 64, [512, 512], [3, 3]),
    "conv_64": Layer(64, 64, [64, 64], [3, 3]),
    "conv_psf": Layer(1, 1, [512, 512], [15, 15]),
    "conv_first": Layer(1, 32, [512, 512], [3, 3]),
    "conv_last": Layer(32, 1, [512, 512], [3, 3]),
    "conv_depthwise": Layer(64, 64, [256, 256], [3, 3], groups=64),
    "conv_strided": Layer(64, 64, [256, 256], [3, 3], stride=2),
    "conv_deep": Layer(256, 256, [8, 8], [3, 3], batch=16),
    "conv_1d": Layer(32, 32, [8192], [5], batch=8),
    "conv_3d": Layer(16, 16, [48, 48, 48], [3, 3, 3]),
}
