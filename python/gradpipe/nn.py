"""PyTorch modules that stand in for those of torch-harmonics 0.9.4, with its arguments and its state_dict.

They hold only weights. Their tables are made by the first call on each device.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gradpipe import ops
from gradpipe._function import function
from gradpipe._messages import RecipeError

__all__ = [
    "DiscreteContinuousConvS2",
    "DiscreteContinuousConvTransposeS2",
    "InverseRealSHT",
    "NeighborhoodAttentionS2",
    "RealSHT",
]

Shape = Sequence[int]  # rows and columns

_BLOCKS = {"rows": {"args": ["grid", "count"], "result": "sphere_grid(grid=grid, nlat=count, nlon=1).colat"}}
_colatitudes = function({"gradpipe": 1, "blocks": _BLOCKS}, "rows", precision="float64")


def _word(name: str) -> str:
    return name.replace("-", "_").replace(" ", "_")


def _cutoff(given: float | None, grid: str, rows: int) -> float:
    """By default the largest gap between rows."""
    if given is not None and not given > 0:
        raise RecipeError(f"'theta_cutoff' must be positive, not {given}")
    return float(np.diff(_colatitudes(_word(grid), rows)).max() if given is None else given)


def _require_multiple(name: str, value: int, other: str, divisor: int) -> None:
    if divisor < 1 or value % divisor:
        raise RecipeError(f"{name} ({value}) must be a multiple of {other} ({divisor})")


def _require_grid(name: str, field: Tensor, rows: int, columns: int) -> None:
    if field.ndim != 4 or field.shape[-2:] != (rows, columns):
        raise RecipeError(f"'{name}' must be [B, C, {rows}, {columns}], not {list(field.shape)}")


def _zeros(count: int, wanted: bool) -> torch.nn.Parameter | None:
    return torch.nn.Parameter(torch.zeros(count)) if wanted else None


class _OnGrids(torch.nn.Module):
    def __init__(
        self,
        in_shape: Shape,
        out_shape: Shape,
        grid_in: str,
        grid_out: str,
        theta_cutoff: float | None,
        centred_on_input: bool,
    ) -> None:
        super().__init__()
        self.nlat_in, self.nlon_in = map(int, in_shape)
        self.nlat_out, self.nlon_out = map(int, out_shape)
        widths = [("the input's width", self.nlon_in), ("the output's width", self.nlon_out)]
        wide, narrow = reversed(widths) if centred_on_input else widths
        _require_multiple(*wide, *narrow)
        for grid, rows in (grid_in, self.nlat_in), (grid_out, self.nlat_out):
            _colatitudes(_word(grid), rows)  # which refuses an unknown grid now, not at the first call
        centres = (grid_in, self.nlat_in) if centred_on_input else (grid_out, self.nlat_out)
        self.theta_cutoff = _cutoff(theta_cutoff, *centres)
        self._settings: dict[str, Any] = {
            "grid_in": _word(grid_in),
            "grid_out": _word(grid_out),
            "theta_cutoff": self.theta_cutoff,
        }

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self._settings.items())


class DiscreteContinuousConvS2(_OnGrids):
    """`ops.disco_conv` with its weights. `optimized_kernel` and `fused` change nothing."""

    _transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        in_shape: Shape,
        out_shape: Shape,
        kernel_shape: int | Sequence[int],
        basis_type: str = "piecewise linear",
        basis_norm_mode: str = "nodal",
        groups: int = 1,
        grid_in: str = "equiangular",
        grid_out: str = "equiangular",
        bias: bool = True,
        theta_cutoff: float | None = None,
        optimized_kernel: bool = True,
        fused: bool = False,
    ) -> None:
        super().__init__(in_shape, out_shape, grid_in, grid_out, theta_cutoff, self._transposed)
        _require_multiple("in_channels", in_channels, "groups", groups)
        _require_multiple("out_channels", out_channels, "groups", groups)
        norm = {"individual": "nodal", "area ratio": "geometric"}.get(basis_norm_mode, basis_norm_mode)
        filters: dict[str, Any] = {
            "basis": _word(basis_type),
            "kernel_shape": np.asarray(kernel_shape).tolist(),
            "norm": norm,
        }
        self._settings |= filters | {"out_shape": (self.nlat_out, self.nlon_out), "groups": groups}
        self.kernel_shape, self.groups, self.groupsize = kernel_shape, groups, in_channels // groups
        self.kernel_size = len(ops.disco_psi(in_shape=(3, 4), theta_cutoff=2, **filters))
        draws = torch.randn(out_channels, self.groupsize, self.kernel_size)
        self.weight = torch.nn.Parameter(draws / math.sqrt(self.groupsize * self.kernel_size))
        self.bias = _zeros(out_channels, bias)

    def forward(self, x: Tensor) -> Tensor:
        _require_grid("x", x, self.nlat_in, self.nlon_in)
        if x.shape[1] != self.groups * self.groupsize:
            raise RecipeError(f"'x' has {x.shape[1]} channels, but in_channels is {self.groups * self.groupsize}")
        layer = ops.disco_conv_transpose if self._transposed else ops.disco_conv
        y: Tensor = layer(x, self.weight, self.bias, **self._settings)
        return y


class DiscreteContinuousConvTransposeS2(DiscreteContinuousConvS2):
    """`ops.disco_conv_transpose` with its weights."""

    _transposed = True


def _projection(outputs: int, inputs: int) -> torch.nn.Parameter:
    return torch.nn.Parameter(torch.nn.init.xavier_uniform_(torch.empty(outputs, inputs, 1, 1)))


class NeighborhoodAttentionS2(_OnGrids):
    """`ops.sphere_attention_layer` with its weights. `optimized_kernel` changes nothing."""

    def __init__(
        self,
        in_channels: int,
        in_shape: Shape,
        out_shape: Shape,
        grid_in: str = "equiangular",
        grid_out: str = "equiangular",
        num_heads: int = 1,
        scale: Tensor | float | None = None,
        use_qknorm: bool = False,
        bias: bool = True,
        theta_cutoff: float | None = None,
        k_channels: int | None = None,
        out_channels: int | None = None,
        optimized_kernel: bool = True,
    ) -> None:
        super().__init__(in_shape, out_shape, grid_in, grid_out, theta_cutoff, out_shape[1] > in_shape[1])
        self.in_channels, self.num_heads = in_channels, num_heads
        self.k_channels = in_channels if k_channels is None else k_channels
        self.out_channels = in_channels if out_channels is None else out_channels
        _require_multiple("k_channels", self.k_channels, "num_heads", num_heads)
        _require_multiple("out_channels", self.out_channels, "num_heads", num_heads)
        self._settings["heads"] = num_heads
        self.q_weights = _projection(self.k_channels, in_channels)
        self.k_weights = _projection(self.k_channels, in_channels)
        self.v_weights = _projection(self.out_channels, in_channels)
        self.proj_weights = _projection(self.out_channels, self.out_channels)
        self.scale = (self.k_channels // num_heads) ** -0.5 if scale is None else scale
        self.q_bias, self.k_bias = (_zeros(self.k_channels, bias) for _ in range(2))
        self.v_bias, self.proj_bias = (_zeros(self.out_channels, bias) for _ in range(2))
        self.q_norm_weights, self.k_norm_weights = (_zeros(self.k_channels // num_heads, use_qknorm) for _ in range(2))

    def _scaled(self, scale: Tensor) -> dict[str, Any]:
        """A scale that can learn goes into the last weights that the queries meet."""
        scale = scale.to(self.q_weights).reshape(-1)
        if self.q_norm_weights is not None:
            return {"scale": 1, "q_norm_weights": (1 + self.q_norm_weights) * scale - 1}
        bias = None if self.q_bias is None else self.q_bias * scale
        return {"scale": 1, "q_weights": self.q_weights * scale.reshape(-1, 1, 1, 1), "q_bias": bias}

    def forward(self, query: Tensor, key: Tensor | None = None, value: Tensor | None = None) -> Tensor:
        _require_grid("query", query, self.nlat_out, self.nlon_out)
        _require_grid("key", query if key is None else key, self.nlat_in, self.nlon_in)
        _require_grid("value", query if value is None else value, self.nlat_in, self.nlon_in)
        weights = {name: getattr(self, name) for name in _ATTENTION_WEIGHTS}
        weights.update(self._scaled(self.scale) if isinstance(self.scale, Tensor) else {"scale": self.scale})
        y: Tensor = ops.sphere_attention_layer(query, key, value, **weights, **self._settings)
        return y


_ATTENTION_WEIGHTS = (
    "q_weights k_weights v_weights proj_weights q_bias k_bias v_bias proj_bias q_norm_weights k_norm_weights".split()
)


class _Harmonics(torch.nn.Module):
    def __init__(
        self,
        nlat: int,
        nlon: int,
        lmax: int | None = None,
        mmax: int | None = None,
        grid: str = "equiangular",
        norm: str = "ortho",
        csphase: bool = True,
    ) -> None:
        super().__init__()
        if norm not in ("ortho", "schmidt", "unnorm", "four-pi"):
            raise RecipeError(f"'norm' must be 'ortho', 'schmidt', 'unnorm' or 'four-pi', not {norm!r}")
        _colatitudes(_word(grid), nlat)  # refuses a grid that does not exist
        self.nlat, self.nlon, self.grid, self.norm, self.csphase = int(nlat), int(nlon), grid, norm, csphase
        exact = {"legendre_gauss": nlat, "lobatto": nlat - 1}.get(_word(grid), (nlat + 1) // 2)
        self._grid: Any = _word(grid)
        self._most_orders = self.nlon // 2 + 1
        self.lmax = self.mmax = int(min(lmax or exact, mmax or self._most_orders))

    def _rescaled(self, coefficients: Tensor, power: int) -> Tensor:
        """From `ops.sht`'s norm and phase to the module's, or with a power of -1 back."""
        if self.norm == "ortho" and self.csphase:
            return coefficients
        counts = torch.arange(self.lmax, device=coefficients.device, dtype=coefficients.real.dtype)
        if self.norm != "ortho":
            coefficients = coefficients * (4 * math.pi) ** (power / 2)
        if self.norm == "schmidt":
            coefficients = coefficients * (2 * counts[:, None] + 1) ** (-power / 2)
        return coefficients if self.csphase else coefficients * (1 - 2 * (counts % 2))

    def extra_repr(self) -> str:
        names = "nlat", "nlon", "lmax", "mmax", "grid", "norm", "csphase"
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)


def _require_planes(x: Tensor, rows: int, columns: int) -> None:
    if x.shape[-2:] != (rows, columns):
        raise RecipeError(f"'x' must be [..., {rows}, {columns}], not {list(x.shape)}")


class RealSHT(_Harmonics):
    """`ops.sht`. As in the package, `lmax` and `mmax` both become the lesser of the two."""

    def forward(self, x: Tensor) -> Tensor:
        _require_planes(x, self.nlat, self.nlon)
        coefficients: Tensor = ops.sht(x, grid=self._grid, lmax=self.lmax)
        if self.mmax > self._most_orders:
            coefficients = torch.nn.functional.pad(coefficients, (0, self.mmax - self._most_orders))
        return self._rescaled(coefficients, 1)


class InverseRealSHT(_Harmonics):
    """`ops.isht`. As in the package, orders that the columns cannot hold are left out."""

    def forward(self, x: Tensor) -> Tensor:
        _require_planes(x, self.lmax, self.mmax)
        coefficients = self._rescaled(x, -1)[..., : self._most_orders]
        field: Tensor = ops.isht(coefficients, shape=(self.nlat, self.nlon), grid=self._grid)
        return field
