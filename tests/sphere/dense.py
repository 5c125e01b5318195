"""The sphere's ops in float64, on dense tables."""

import numpy as np
from numpy.polynomial import legendre
from scipy import special

GRIDS = ["equiangular", "legendre_gauss", "lobatto", "equiangular_trapezoidal", "equiangular_centred"]


def colatitudes(grid, rows):
    if grid == "equiangular":
        return np.linspace(0, np.pi, rows)
    if grid == "equiangular_centred":
        return (np.arange(rows) + 0.5) * np.pi / rows
    if grid == "legendre_gauss":
        return np.arccos(legendre.leggauss(rows)[0][::-1])
    if grid == "lobatto":
        return np.arccos([1, *legendre.Legendre.basis(rows - 1).deriv().roots().real[::-1], -1])
    return np.arccos(np.linspace(1, -1, rows))


def weights(grid, rows):
    """The other rules integrate every polynomial of degree below `rows`, which decides them."""
    if grid == "equiangular_trapezoidal":
        return np.array([1, *[2] * (rows - 2), 1]) / (rows - 1)
    return np.linalg.solve(legendre.legvander(np.cos(colatitudes(grid, rows)), rows - 1).T, 2 * np.eye(rows)[0])


def latitudes(grid, rows):
    return 90 - np.degrees(colatitudes(grid, rows))


def polar(centre_grid, centre_rows, grid, shape):
    """Distance and bearing [centre rows, rows, columns] of each point, from the centres at longitude 0."""
    centre, ring = colatitudes(centre_grid, centre_rows)[:, None, None], colatitudes(grid, shape[0])[:, None]
    flat = np.sin(ring) * np.exp(2j * np.pi * np.arange(shape[1]) / shape[1])
    turned = (np.cos(ring) + 1j * flat.real) * np.exp(-1j * centre)
    across = turned.imag + 1j * flat.imag
    return np.arctan2(abs(across), turned.real), np.angle(across)


def hats(u, phi, a, b):
    def hat(z):
        return np.maximum(0, 1 - abs(z))

    def sector(u, phi, radius, n):
        turn = np.angle(np.exp(1j * (phi + np.pi - 2 * np.pi * n / b)))
        return hat((u - radius) * (a + 1) / 2) * (hat(turn * b / 2 / np.pi) if b > 1 else 1)

    radii = (np.arange(a // 2) + (1 if a % 2 else 0.5)) * 2 / (a + 1)
    mirrored = b > 1 and a % 2 == 0
    rings = [sector(u, phi, r, n) + mirrored * sector(-u, phi - np.pi, r, n) for r in radii for n in range(b)]
    return [hat(u * (a + 1) / 2)] * (a % 2) + rings


def waves(u, phi, a, b):
    def wave(n, z):
        return (np.sin if n % 2 else np.cos)((n + 1) // 2 * np.pi * z)

    window = np.cos(np.pi * u / 2) ** 2
    return [window * wave(j, u * np.sin(phi)) * wave(i, u * np.cos(phi)) for i in range(a) for j in range(b)]


def unit_waves(u, phi, a, b):
    radii, angles = np.meshgrid((np.arange(50) + 0.5) / 50, np.arange(200) * np.pi / 100)
    norms = [np.sqrt(2 * np.pi * np.mean(v**2 * radii)) for v in waves(radii, angles, a, b)]
    return [v / norm for v, norm in zip(waves(u, phi, a, b), norms, strict=True)]


def zernike(u, phi, a, _):
    def function(n, m):
        radial = u ** abs(m) * special.eval_jacobi((n - abs(m)) // 2, 0, abs(m), 2 * u**2 - 1)
        return radial * (np.sin if m < 0 else np.cos)(m * phi) / np.sqrt(np.pi * (1 + (m == 0)) / (2 * n + 2))

    return [function(n, m) for n in range(a) for m in range(-n, n + 1, 2)]


def fourier_bessel(u, phi, a, b):
    zeros = sorted((z, m) for m in range(b + 1) for z in special.jn_zeros(m, a) if z <= special.jn_zeros(0, a)[-1])
    return [
        special.jv(m, z * u) * trig(m * phi) / abs(special.jv(m + 1, z)) / np.sqrt(np.pi * (1 + (m == 0)) / 2)
        for z, m in zeros
        for trig in (np.cos, np.sin)[: 1 + (m > 0)]
    ]


BASES = {
    "piecewise_linear": hats,
    "morlet": waves,
    "harmonic": unit_waves,
    "zernike": zernike,
    "fourier_bessel": fourier_bessel,
}


def psi(in_shape, out_shape, grid_in, grid_out, basis, kernel_shape, norm, theta_cutoff, transpose=False):
    ends = [(grid_out, out_shape), (grid_in, in_shape)]
    (centre_grid, centre), (fine_grid, fine) = ends[::-1] if transpose else ends
    distance, bearing = polar(centre_grid, centre[0], fine_grid, fine)
    u = distance / (1.001 * theta_cutoff)
    v, turned = (np.array(BASES[basis](u, bearing + turn, *kernel_shape)) * (u <= 1) for turn in (0, 1))
    rows = weights(centre_grid, centre[0])[:, None, None] if transpose else weights(fine_grid, fine[0])[:, None]
    q = rows / (2 * fine[1]) * (v != 0 if basis == "piecewise_linear" else (u <= 1) + 0 * v)

    def total(x):
        return (x * q).sum((1 if transpose else 2, 3), keepdims=True)

    if norm == "modal":
        directional = ~np.isclose(v, turned).all((1, 2, 3), keepdims=True)
        v = v - directional * total(v) / np.maximum(total(1), 1e-9)
    divisors = {"mean": total(abs(v)).mean((1, 2), keepdims=True), "support": total(1), "none": 1}
    divisor = (divisors | {"geometric": (1 - np.cos(theta_cutoff)) / 4}).get(norm, total(abs(v)))
    return v * q / np.maximum(divisor, 1e-9) * (fine[1] // centre[1] if transpose else 1)


def at_every_column(table, columns):
    """[..., t, i, j] for centre column 0 becomes [..., t, p, i, j]."""
    return np.stack([np.roll(table, p * table.shape[-1] // columns, -1) for p in range(columns)], -3)


def convolution(x, weight, bias, g, table, groups, transposed):
    """y, and the gradients of x, weight and bias for the cotangent g."""
    full = at_every_column(table, (x if transposed else g).shape[-1])
    full = full.transpose(0, 3, 4, 1, 2) if transposed else full
    xs, gs = (z.reshape(len(z), groups, -1, *z.shape[2:]) for z in (x, g))
    w = weight.reshape(groups, -1, *weight.shape[1:])
    filtered = np.einsum("ktpij,bgcij->bgcktp", full, xs, optimize=True)
    y = np.einsum("gock,bgcktp->bgotp", w, filtered, optimize=True).reshape(g.shape) + bias[:, None, None]
    dx = np.einsum("ktpij,bgcktp->bgcij", full, np.einsum("gock,bgotp->bgcktp", w, gs, optimize=True), optimize=True)
    dw = np.einsum("bgotp,bgcktp->gock", gs, filtered, optimize=True)
    return y, dx.reshape(x.shape), dw.reshape(weight.shape), g.sum((0, 2, 3))


def pair_weights(in_shape, out_shape, grid_in, grid_out, theta_cutoff):
    """[queries, keys]: the weight of a key's row where the query reaches it."""
    up = out_shape[1] > in_shape[1]
    (centre_grid, centre), fine = [(grid_out, out_shape), (grid_in, in_shape)][:: -1 if up else 1]
    near = at_every_column(polar(centre_grid, centre[0], *fine)[0] <= 1.001 * theta_cutoff, centre[1])
    near = near.transpose(2, 3, 0, 1) if up else near
    return (near * weights(grid_in, in_shape[0])[:, None]).reshape(np.prod(out_shape), -1)


def attention(k, v, q, g, pairs, heads, scale):
    """y, and the gradients of k, v and q for the cotangent g."""
    keys, values, queries, gs = (z.reshape(len(z) * heads, z.shape[1] // heads, -1) for z in (k, v, q, g))
    logits = np.where(pairs > 0, scale * queries.mT @ keys, -np.inf)
    a = pairs * np.exp(logits - logits.max(-1, keepdims=True))
    a /= a.sum(-1, keepdims=True)
    y = values @ a.mT
    e = scale * a * (gs.mT @ values - (gs * y).sum(1)[..., None])
    return y.reshape(g.shape), (queries @ e).reshape(k.shape), (gs @ a).reshape(v.shape), (keys @ e.mT).reshape(q.shape)


def call(op, *ports, **settings):
    return f"{op}({', '.join([*ports, *(f'{name}={value!r}' for name, value in settings.items())])})"
