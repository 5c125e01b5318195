# Written by scripts/op_stubs.py. Change the descriptors, not this file.
import builtins as _b
from collections.abc import Callable, Sequence
from typing import Any, Generic, Literal, ParamSpec, Protocol, TypeAlias

from gradpipe._function import Function

class _Array(Protocol):
    @property
    def shape(self) -> Any: ...

_Tensor: TypeAlias = _Array | _b.complex | Sequence[Any]
_P = ParamSpec("_P")

class _Op(Function, Generic[_P]):
    def __call__(self, /, *args: _P.args, **kwargs: _P.kwargs) -> Any: ...

def _op(signature: Callable[_P, Any]) -> _Op[_P]: ...

@_op
def abs(x: _Tensor) -> Any:
    'The absolute value, or modulus.'

@_op
def abs2(x: _Tensor) -> Any:
    'abs(x)^2, without the root.'

@_op
def add(a: _Tensor, b: _Tensor) -> Any:
    'a + b.'

@_op
def amplitude_ls(f_model: _Tensor, f_obs: _Tensor, weight: _Tensor) -> Any:
    'Least squares on amplitudes: the sum of weight (f_obs - |f_model|)^2 / 2.'

@_op
def amplitude_ml(f_model: _Tensor, f_obs: _Tensor, weight: _Tensor, sigma: _Tensor, alpha: _Tensor, beta: _Tensor, epsilon: _Tensor, centric: _Tensor) -> Any:
    "The negative log-likelihood of the amplitudes, less a constant: Rice's distribution, or Woolfson's for a centric reflection, about alpha |f_model| with the variance epsilon beta + (2 - centric) sigma^2."

@_op
def angle(x: _Tensor) -> Any:
    'The phase, in radians.'

@_op
def arange(start: _Tensor | None = None, stop: _Tensor | None = None, step: _Tensor | None = None, dtype: Any = None) -> Any:
    'Evenly spaced numbers up to, but not including, a stop.'

@_op
def arccos(x: _Tensor) -> Any:
    'The inverse cosine, in radians.'

@_op
def arctan2(a: _Tensor, b: _Tensor) -> Any:
    'The angle of the point (b, a), in radians.'

@_op
def argmax(x: _Tensor, axis: int | None = None, *, keepdims: bool = ...) -> Any:
    'The place of the first greatest element.'

@_op
def argsort(x: _Tensor, axis: int = ...) -> Any:
    'The indices that sort x.'

@_op
def assume(*args: Any, **kwargs: Any) -> Any:
    'A small constant, or a record of them, computed at once.'

@_op
def astype(x: _Tensor, dtype: Any = None) -> Any:
    'x in another dtype.'

@_op
def atom_names(model: Any, atoms: _Tensor, *, title: str | None = None) -> Any:
    'Names the atoms of each row, for the `captions` of a table.'

@_op
def b_restraints(b: _Tensor, pair: _Tensor, sigma: _Tensor) -> Any:
    'Keeps the B of neighbours alike: the sum over pairs of ((ln b_i - ln b_j) / sigma)^2 / 2.'

@_op
def backproject(projections: _Tensor, angles: _Tensor, shifts: _Tensor | None = None, centre: _Tensor | None = None, *, height: int | None = None, width: int | None = None) -> Any:
    'The exact transpose of project.'

@_op
def backproject_cone(projections: _Tensor, geometry: _Tensor, *, shape: int | Sequence[int] | _Array) -> Any:
    'The exact transpose of project_cone.'

@_op
def backproject_fdk(projections: _Tensor, geometry: _Tensor, *, shape: int | Sequence[int] | _Array) -> Any:
    'The back-projection of Feldkamp, Davis and Kress (1984), as the block fdk uses it.'

@_op
def backproject_fourier(projections: _Tensor, angles: _Tensor, centre: _Tensor | None = None, *, height: int | None = None, width: int | None = None) -> Any:
    'The exact transpose of project_fourier.'

@_op
def bessel_ratio(x: _Tensor) -> Any:
    'I1(x) / I0(x), of the modified Bessel functions: the figure of merit of an acentric reflection.'

@_op
def blend_halves(views: Any, centre: Any, offset: Any = ...) -> Any:
    'Fades out the near edge of a half acquisition, so that opposite views sum to 2, and adds its half_padding.'

@_op
def bond_angles(points: Any) -> Any:
    'The angles at the middle of three points, in degrees.'

@_op
def ceil(x: _Tensor) -> Any:
    'The least whole number not below x.'

@_op
def circular_orbit(angles: Any, source: Any, column: Any = ..., row: Any = ..., tilt: Any = ..., height: Any = ...) -> Any:
    'The [A, 12] geometry of a turning sample, for project_cone.'

@_op
def clip(x: _Tensor, min: _Tensor | None = None, max: _Tensor | None = None) -> Any:
    'x, limited to a range.'

@_op
def close_pairs(xyz: _Tensor, offsets: _Tensor | None = None, *, radius: float = ...) -> Any:
    'Every pair of points within a distance, once, without symmetry.'

@_op
def complex(real: _Tensor, imag: _Tensor) -> Any:
    'real + 1j * imag.'

@_op
def compress(condition: _Tensor, x: _Tensor, axis: int | None = None) -> Any:
    'The slices along an axis for which a constant condition holds.'

@_op
def concatenate(arrays: Sequence[_Tensor], axis: int = ...) -> Any:
    'Joins tensors along an axis that they have.'

@_op
def conj(x: _Tensor) -> Any:
    'The complex conjugate.'

@_op
def contacts(xyz: _Tensor, element: _Tensor, bond: _Tensor, symops: _Tensor | None = None, conformer: _Tensor | None = None, occ: _Tensor | None = None, mate_bond: _Tensor | None = None, offsets: _Tensor | None = None, *, cell: float | Sequence[float] | _Array | None = None, radius: float = ..., hydrogens: bool = ..., links: bool = ...) -> Any:
    'The contact tables of geometry_restraints: each pair of atoms within the radius, symmetry copies included, unless one or two bonds join them.'

@_op
def conv(x: _Tensor, weight: _Tensor, bias: _Tensor | None = None, stride: int | Sequence[int] | _Array = ..., padding: int | Sequence[int] | _Array = ..., dilation: int | Sequence[int] | _Array = ..., groups: int = ...) -> Any:
    "PyTorch's conv1d, conv2d or conv3d, by the weight's rank."

@_op
def core_weights(mask: _Tensor, *, periodic: bool = ...) -> Any:
    'The city-block distance from each voxel to the nearest one outside a mask.'

@_op
def cos(x: _Tensor) -> Any:
    'The cosine, of radians.'

@_op
def cosine_decay(position: Any, length: Any) -> Any:
    'Falls from 1 at step 0 to 0 at the last, along half a cosine.'

@_op
def coverage(corners: _Tensor, *, shape: int | Sequence[int] | _Array, height: int, width: int) -> Any:
    'How many windows hold each pixel of an object.'

@_op
def cross(a: Any, b: Any) -> Any:
    'The cross product along the last axis.'

@_op
def cumsum(x: _Tensor, axis: int | None = None) -> Any:
    'Running sums.'

@_op
def decode(features: _Tensor, *tensors: Any, **numbered: Any) -> Any:
    'A density from features: affine layers with ReLU between them, of which the last gives one value v, then softplus(v - 1).'

@_op
def diff(x: _Tensor, n: int = ..., axis: int = ..., prepend: _Tensor | None = None, append: _Tensor | None = None) -> Any:
    'x[i + 1] - x[i] along an axis, which gets shorter by one.'

@_op
def differences(x: _Tensor, axes: int | Sequence[int] | _Array | None = None) -> Any:
    'Forward differences along each of some axes, as [len(axes), ...]: x[i + 1] - x[i], and 0 at the last index.'

@_op
def direct_sum(xyz: _Tensor, b: _Tensor, u: _Tensor | None = None, occ: _Tensor = ..., ff_a: _Tensor = ..., ff_b: _Tensor = ..., offsets: _Tensor | None = None, f_imag: _Tensor | None = None, hkl: _Tensor = ..., symops: _Tensor = ..., *, cell: float | Sequence[float] | _Array) -> Any:
    'Structure factors by the exact sum over atoms and operators.'

@_op
def disco(x: _Tensor, ker_idx: _Tensor | None = None, row_idx: _Tensor | None = None, col_idx: _Tensor | None = None, vals: _Tensor | None = None, *, kernel_size: int | None = None, out_shape: int | Sequence[int] | _Array | None = None, grid_in: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] | None = None, grid_out: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] | None = None, basis: Literal['piecewise_linear', 'morlet', 'harmonic', 'zernike', 'fourier_bessel'] = ..., kernel_shape: int | Sequence[int] | _Array | None = None, norm: Literal['nodal', 'mean', 'support', 'geometric', 'none', 'modal'] = ..., theta_cutoff: float | None = None) -> Any:
    "Applies K filters round each point of a grid on the sphere (discrete-continuous convolution): y[k, t, p] = sum of psi[k, t, i, j] x[i, (j + s p) mod W], where s = W / W' must be whole."

@_op
def disco_conv(x: _Tensor, weight: _Tensor, bias: _Tensor | None = None, ker_idx: _Tensor | None = None, row_idx: _Tensor | None = None, col_idx: _Tensor | None = None, vals: _Tensor | None = None, *, kernel_size: int | None = None, out_shape: int | Sequence[int] | _Array | None = None, grid_in: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] | None = None, grid_out: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] | None = None, basis: Literal['piecewise_linear', 'morlet', 'harmonic', 'zernike', 'fourier_bessel'] = ..., kernel_shape: int | Sequence[int] | _Array | None = None, norm: Literal['nodal', 'mean', 'support', 'geometric', 'none', 'modal'] = ..., theta_cutoff: float | None = None, groups: int = ...) -> Any:
    "A convolution layer on the sphere, as torch-harmonics' DiscreteContinuousConvS2: y[o] = sum of weight[o, c, k] disco(x)[c, k], plus bias[o]."

@_op
def disco_conv_transpose(x: _Tensor, weight: _Tensor, bias: _Tensor | None = None, ker_idx: _Tensor | None = None, row_idx: _Tensor | None = None, col_idx: _Tensor | None = None, vals: _Tensor | None = None, *, kernel_size: int | None = None, out_shape: int | Sequence[int] | _Array | None = None, grid_in: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] | None = None, grid_out: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] | None = None, basis: Literal['piecewise_linear', 'morlet', 'harmonic', 'zernike', 'fourier_bessel'] = ..., kernel_shape: int | Sequence[int] | _Array | None = None, norm: Literal['nodal', 'mean', 'support', 'geometric', 'none', 'modal'] = ..., theta_cutoff: float | None = None, groups: int = ...) -> Any:
    "A transposed convolution layer on the sphere, as torch-harmonics' DiscreteContinuousConvTransposeS2: y[o] = disco_transpose(sum of weight[o, c, :] x[c]), plus bias[o]."

@_op
def disco_psi(*, in_shape: int | Sequence[int] | _Array, out_shape: int | Sequence[int] | _Array | None = None, grid_in: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] | None = None, grid_out: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] | None = None, basis: Literal['piecewise_linear', 'morlet', 'harmonic', 'zernike', 'fourier_bessel'] = ..., kernel_shape: int | Sequence[int] | _Array | None = None, norm: Literal['nodal', 'mean', 'support', 'geometric', 'none', 'modal'] = ..., theta_cutoff: float | None = None, transpose: bool = ...) -> Any:
    'The table of filters that disco uses, as a dense tensor, for looking at on small grids.'

@_op
def disco_transpose(x: _Tensor, ker_idx: _Tensor | None = None, row_idx: _Tensor | None = None, col_idx: _Tensor | None = None, vals: _Tensor | None = None, *, kernel_size: int | None = None, out_shape: int | Sequence[int] | _Array | None = None, grid_in: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] | None = None, grid_out: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] | None = None, basis: Literal['piecewise_linear', 'morlet', 'harmonic', 'zernike', 'fourier_bessel'] = ..., kernel_shape: int | Sequence[int] | _Array | None = None, norm: Literal['nodal', 'mean', 'support', 'geometric', 'none', 'modal'] = ..., theta_cutoff: float | None = None) -> Any:
    "Spreads K filters from each point of a grid on the sphere: y[i, (j + s p) mod W'] gathers psi[k, t, i, j] x[k, t, p], where s = W' / W must be whole."

@_op
def dispersion(element: _Tensor, *, wavelength: float) -> Any:
    "Cromer and Liberman's corrections to the X-ray form factors of lithium to uranium."

@_op
def divide(a: _Tensor, b: _Tensor) -> Any:
    'a / b.'

@_op
def eigh(x: _Tensor) -> Any:
    'The eigenvalues and eigenvectors of small symmetric or Hermitian matrices.'

@_op
def equal(a: _Tensor, b: _Tensor) -> Any:
    'a == b.'

@_op
def equal_shells(s: Any, count: Any) -> Any:
    "Numbers each element's shell from 0, so that the shells hold about as many."

@_op
def erf(x: _Tensor) -> Any:
    'The error function, of real x.'

@_op
def exp(x: _Tensor) -> Any:
    'The exponential.'

@_op
def expi(x: _Tensor) -> Any:
    'exp(1j * x).'

@_op
def expm1(x: _Tensor) -> Any:
    'exp(x) - 1, accurate near 0.'

@_op
def extrapolate_views(views: Any) -> Any:
    'Continues each row of a truncated scan for its own width on both sides, as [A, Z, 3 U].'

@_op
def eye(N: int, M: int | None = None, k: int = ..., dtype: Any = None) -> Any:
    'A matrix with ones on a diagonal, and zeros elsewhere.'

@_op
def fast_length(n: Any) -> Any:
    'A length of at least n, and under a quarter more, at which FFTs are quick.'

@_op
def fdk(projections: Any, angles: Any, source: Any, centre: Any, size: Any, row: Any = ..., tilt: Any = ..., height: Any = ..., window: Any = ..., half_acquisition: Any = ..., offset: Any = ..., truncated: Any = ...) -> Any:
    'A volume from the views of a circular_orbit, by Feldkamp, Davis and Kress (1984).'

@_op
def fdk_backproject(filtered: Any, angles: Any, source: Any, centre: Any, size: Any, row: Any = ..., tilt: Any = ..., height: Any = ...) -> Any:
    'The back-projection of `fdk`.'

@_op
def fdk_filter(projections: Any, angles: Any, source: Any, centre: Any, rows: Any, window: Any = ..., half_acquisition: Any = ..., offset: Any = ..., truncated: Any = ...) -> Any:
    'The weights and the filter of `fdk`.'

@_op
def fft(x: _Tensor, s: int | Sequence[int] | _Array | None = None, axes: int | Sequence[int] | _Array | None = None, norm: Literal['backward', 'ortho', 'forward'] = ...) -> Any:
    'The discrete Fourier transform, as numpy.fft.fftn.'

@_op
def fft_grid(cell: float | Sequence[float] | _Array, spacing: float, symops: _Tensor | None = None) -> Any:
    'The smallest grid for a cell whose lengths are even, and have no prime factor beyond 5.'

@_op
def fftfreq(n: int, d: _Tensor | None = None) -> Any:
    "The frequencies of fft's elements, in cycles per unit."

@_op
def fftshift(x: _Tensor, axes: int | Sequence[int] | _Array | None = None) -> Any:
    'Moves zero frequency to the middle.'

@_op
def field(*args: Any, **kwargs: Any) -> Any:
    "A record's field by its name, or null if it has none."

@_op
def fill_gaps(x: _Tensor, axis: int = ..., *, widest: int | None = None) -> Any:
    'Interpolates linearly across the NaNs and infinities along an axis.'

@_op
def filtered_backprojection(sinogram: Any, angles: Any, centre: Any, window: Any = ..., half_acquisition: Any = ..., side: Any = None, offset: Any = ..., projector: Any = ..., truncated: Any = ...) -> Any:
    'Slices from a sinogram at any angles.'

@_op
def find_axis(projections: _Tensor, angles: _Tensor, *, row_spacing: float = ...) -> Any:
    "The line about which opposite views mirror each other: the rotation axis, with its tilt of up to 5 degrees in the detector's plane."

@_op
def find_centre(projections: _Tensor, angles: _Tensor, *, method: Literal['auto', 'mass'] = ...) -> Any:
    'The detector column of the rotation axis.'

@_op
def flat_field(raw: _Tensor, flats: _Tensor | None = None, darks: _Tensor | None = None, *, floor: float = ...) -> Any:
    'Attenuation from detector counts: -log(maximum((raw - dark) / (flat - dark), floor)), with flat and dark the means of their frames.'

@_op
def flip(x: _Tensor, axis: int | Sequence[int] | _Array | None = None) -> Any:
    'The elements in reverse order.'

@_op
def floor(x: _Tensor) -> Any:
    'The greatest whole number not above x.'

@_op
def floor_divide(a: _Tensor, b: _Tensor) -> Any:
    'a // b: the quotient, rounded down.'

@_op
def form_factors(element: _Tensor, deuterium: _Tensor | None = None, *, radiation: Literal['xray', 'electron', 'neutron'] = ...) -> Any:
    'The scattering of neutral atoms as five Gaussians, f(s) = sum of ff_a exp(-ff_b s^2 / 4), from the International Tables, volume C.'

@_op
def fourier_map(f: _Tensor, hkl: _Tensor, symops: _Tensor, *, cell: float | Sequence[float] | _Array, grid: int | Sequence[int] | _Array) -> Any:
    'The map of a whole cell from the coefficients of its unique reflections, in electrons per cubic angstrom if they are in electrons.'

@_op
def fourier_shift(probe: _Tensor, shifts: _Tensor) -> Any:
    'Copies of a probe, each moved cyclically by a phase ramp on its spectrum.'

@_op
def french_wilson(intensity: _Tensor, sigma: _Tensor, hkl: _Tensor, symops: _Tensor, *, cell: float | Sequence[float] | _Array) -> Any:
    "Amplitudes from merged intensities, which may be negative: the mean and deviation of the posterior under Wilson's prior."

@_op
def full(shape: int | Sequence[int] | _Array, fill_value: _Tensor, dtype: Any = None) -> Any:
    'A value, repeated.'

@_op
def gelu(x: _Tensor) -> Any:
    'x (1 + erf(x / sqrt(2))) / 2.'

@_op
def geometry_restraints(xyz: _Tensor, bond: _Tensor | None = None, bond_param: _Tensor | None = None, angle: _Tensor | None = None, angle_param: _Tensor | None = None, torsion: _Tensor | None = None, torsion_param: _Tensor | None = None, chiral: _Tensor | None = None, chiral_param: _Tensor | None = None, plane: _Tensor | None = None, plane_offsets: _Tensor | None = None, plane_sigma: _Tensor | None = None, contact: _Tensor | None = None, contact_param: _Tensor | None = None, contact_xform: _Tensor | None = None) -> Any:
    'Half the sum of ((value - ideal) / sigma)^2 over geometric restraints, in angstroms and degrees.'

@_op
def greater(a: _Tensor, b: _Tensor) -> Any:
    'a > b.'

@_op
def greater_equal(a: _Tensor, b: _Tensor) -> Any:
    'a >= b.'

@_op
def half_blend(centre: Any, columns: Any, offset: Any = ...) -> Any:
    '[U] weights that fade out the near edge of a half acquisition, so that opposite views sum to 2.'

@_op
def half_padding(centre: Any, columns: Any) -> Any:
    'The columns that each edge of a half acquisition lacks, to be as far from the axis as the other.'

@_op
def half_shift(centre: Any, columns: Any, half_acquisition: Any) -> Any:
    'The columns by which blend_halves moves the axis; 0 if the views are no half acquisition.'

@_op
def huber(x: Any, delta: Any = ...) -> Any:
    'The Huber loss of each element.'

@_op
def ifft(x: _Tensor, s: int | Sequence[int] | _Array | None = None, axes: int | Sequence[int] | _Array | None = None, norm: Literal['backward', 'ortho', 'forward'] = ...) -> Any:
    'The inverse transform, as numpy.fft.ifftn.'

@_op
def ifftshift(x: _Tensor, axes: int | Sequence[int] | _Array | None = None) -> Any:
    'Undoes fftshift.'

@_op
def imag(x: _Tensor) -> Any:
    'The imaginary part.'

@_op
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    'The piecewise linear function through the points (xp, fp), at x.'

@_op
def interpolate(volume: Any, points: Any) -> Any:
    'Reads a periodic volume between its voxels, trilinearly.'

@_op
def irfft(x: _Tensor, s: int | Sequence[int] | _Array | None = None, axes: int | Sequence[int] | _Array | None = None, norm: Literal['backward', 'ortho', 'forward'] = ...) -> Any:
    'The inverse of rfft, as numpy.fft.irfftn.'

@_op
def is_full_turn(angles: Any) -> Any:
    'Whether angles go all the way round, with no gap wider than three even steps, or 10 to 90 degrees.'

@_op
def isfinite(x: _Tensor) -> Any:
    'Whether x is neither infinite nor NaN.'

@_op
def isht(coefficients: _Tensor, *, shape: int | Sequence[int] | _Array, grid: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] | None = None) -> Any:
    "The real field of spherical harmonic coefficients, as torch-harmonics' InverseRealSHT: the real part of the sum of coefficients[l, m] Y[l, m], in which each order but 0 and W / 2 counts twice."

@_op
def kplanes(points: _Tensor, rotations: _Tensor, *tensors: Any, **numbered: Any) -> Any:
    'The features of a tilted K-Planes model.'

@_op
def lcc(target: _Tensor, template: _Tensor, mask: _Tensor, rotation: _Tensor | None = None, *, laplace: bool = ..., threshold: float = ...) -> Any:
    "The local cross-correlation of a map with a rotated template, under the template's mask, for every translation (Roseman, 2000; van Zundert and Bonvin, 2015)."

@_op
def lcc_search(target: _Tensor, template: _Tensor, mask: _Tensor, rotations: _Tensor, *, laplace: bool = ..., threshold: float = ...) -> Any:
    'The best lcc of each voxel over a list of rotations.'

@_op
def len(*args: Any, **kwargs: Any) -> Any:
    "How many items a list has, of any kind, or the length of a tensor's first axis."

@_op
def less(a: _Tensor, b: _Tensor) -> Any:
    'a < b.'

@_op
def less_equal(a: _Tensor, b: _Tensor) -> Any:
    'a <= b.'

@_op
def linspace(start: _Tensor, stop: _Tensor, num: int = ..., endpoint: bool = ...) -> Any:
    'A number of evenly spaced values, along a new first axis.'

@_op
def log(x: _Tensor) -> Any:
    'The natural logarithm.'

@_op
def log1p(x: _Tensor) -> Any:
    'log(1 + x), accurate near 0.'

@_op
def logical_and(a: _Tensor, b: _Tensor) -> Any:
    'a and b, elementwise.'

@_op
def logical_not(x: _Tensor) -> Any:
    'not x, elementwise.'

@_op
def logical_or(a: _Tensor, b: _Tensor) -> Any:
    'a or b, elementwise.'

@_op
def map_prepare(map: _Tensor, spacing: _Tensor, origin: _Tensor, *, resolution: float, resample: bool = ..., resampling_rate: float = ..., trim: bool = ..., trim_cutoff: float | None = None, radius: float = ...) -> Any:
    'A constant map made ready for a search, as PowerFit does it: resampled if it is finer than it need be, cut down to its density, and padded to lengths with no prime factor beyond 7.'

@_op
def match_crystal(model: Any, data: Any = None, law: _Tensor | None = None, *, group: Literal['model', 'data'] | None = None) -> Any:
    'The cell and symmetry of a model and its data.'

@_op
def matmul(a: _Tensor, b: _Tensor) -> Any:
    'a @ b: the matrix product over the last two axes; the others broadcast.'

@_op
def max(x: _Tensor, axis: int | Sequence[int] | _Array | None = None, *, keepdims: bool = ...) -> Any:
    'The greatest element.'

@_op
def maximum(a: _Tensor, b: _Tensor) -> Any:
    'The greater of a and b; NaN if either is.'

@_op
def mean(x: _Tensor, axis: int | Sequence[int] | _Array | None = None, *, keepdims: bool = ...) -> Any:
    'The mean.'

@_op
def median(x: Any, axis: Any = None, keepdims: Any = ...) -> Any:
    'The middle element in order, or the mean of the middle two.'

@_op
def median_filter(x: _Tensor, size: int, axis: int = ...) -> Any:
    'The median of a window that slides along an axis.'

@_op
def min(x: _Tensor, axis: int | Sequence[int] | _Array | None = None, *, keepdims: bool = ...) -> Any:
    'The least element.'

@_op
def minimum(a: _Tensor, b: _Tensor) -> Any:
    'The lesser of a and b; NaN if either is.'

@_op
def mod(a: _Tensor, b: _Tensor) -> Any:
    'a % b: the remainder, with the sign of b.'

@_op
def model_template(coords: _Tensor, weights: _Tensor, radii: _Tensor, *, shape: int | Sequence[int] | _Array, spacing: float, resolution: float, mask_radius: float = ...) -> Any:
    'A model at a resolution, with the mean of its atoms on voxel 0.'

@_op
def multiply(a: _Tensor, b: _Tensor) -> Any:
    'a * b.'

@_op
def multislice(amplitude: _Tensor, phase: _Tensor, probes: _Tensor, propagator: _Tensor | None = None, occupancy: _Tensor | None = None, *, eps: float = ...) -> Any:
    'Far-field diffraction patterns of a mixed-state probe and object.'

@_op
def negative(x: _Tensor) -> Any:
    '-x.'

@_op
def norm(x: _Tensor, *, axis: int | Sequence[int] | _Array | None = None, keepdims: bool = ...) -> Any:
    'The Euclidean norm.'

@_op
def normal(loc: _Tensor | None = None, scale: _Tensor | None = None, size: int | Sequence[int] | _Array | None = None, key: _Tensor | None = None) -> Any:
    'Normally distributed numbers, fixed by the seed and any key.'

@_op
def not_equal(a: _Tensor, b: _Tensor) -> Any:
    'a != b.'

@_op
def note(*args: Any, **kwargs: Any) -> Any:
    'x itself.'

@_op
def ones(shape: int | Sequence[int] | _Array, dtype: Any = None) -> Any:
    'A tensor of ones.'

@_op
def pad(x: _Tensor, pad_width: _Tensor, mode: Literal['constant', 'edge', 'reflect', 'symmetric', 'wrap'] = ..., constant_values: _Tensor | None = None) -> Any:
    'Adds a border.'

@_op
def padded_ramp_filter(views: Any, window: Any = ..., truncated: Any = ...) -> Any:
    'The ramp_filter of views whose edges are first repeated for a quarter of the width, or else extrapolated.'

@_op
def paganin(transmission: Any, delta_beta: Any, energy: Any, distance: Any, pixel_size: Any, padding: Any = None) -> Any:
    'Phase retrieval for a sample of one material, by Paganin and others (2002).'

@_op
def paganin_length(delta_beta: Any, energy: Any, distance: Any, pixel_size: Any) -> Any:
    "How far Paganin's filter blurs, in pixels."

@_op
def patches(object: _Tensor, corners: _Tensor, *, height: int, width: int) -> Any:
    'Windows of an object: patches[b, o, s, i, j] = object[o, s, corners[b, 0] + i, corners[b, 1] + j].'

@_op
def pattern_loss(model: _Tensor, measured: _Tensor, mask: _Tensor | None = None, *, kind: Literal['rms', 'poisson'] = ..., power: float = ...) -> Any:
    'The misfit of diffraction patterns.'

@_op
def peak_list(score: _Tensor, index: _Tensor, rotations: _Tensor, spacing: _Tensor, origin: _Tensor, z_sigma: _Tensor) -> Any:
    'The solutions of a finished search, best first: the highest voxel of each connected part of the score above 90%, 80%, .'

@_op
def poisson(lam: _Tensor | None = None, size: int | Sequence[int] | _Array | None = None, key: _Tensor | None = None) -> Any:
    'Poisson-distributed counts, as int64, fixed by the seed and any key.'

@_op
def power(a: _Tensor, b: _Tensor) -> Any:
    'a ^ b.'

@_op
def prefers_fourier(views: Any, side: Any, projector: Any = ...) -> Any:
    'Whether to use project_fourier and its transpose.'

@_op
def project(volume: _Tensor, angles: _Tensor, shifts: _Tensor | None = None, centre: _Tensor | None = None, *, detector: int | None = None) -> Any:
    "Parallel-beam projections by Joseph's method, with voxels and pixels of size 1."

@_op
def project_cone(volume: _Tensor, geometry: _Tensor, *, rows: int, columns: int) -> Any:
    "Cone-beam projections along any trajectory, by Joseph's method."

@_op
def project_fourier(volume: _Tensor, angles: _Tensor, centre: _Tensor | None = None, *, detector: int | None = None) -> Any:
    'As project, by the Fourier slice theorem, which is faster with hundreds of views.'

@_op
def propagator(*, height: int, width: int, pixel: float, distance: float, wavelength: float, offset: float = ...) -> Any:
    'The angular-spectrum propagator exp(2 pi i distance sqrt(1 / wavelength^2 - q^2)), where q is (fftfreq(n) + offset / n) / pixel on each axis.'

@_op
def quaternion(q: _Tensor) -> Any:
    'Rotation matrices from quaternions, which are normalised first.'

@_op
def r_factors(f_model: _Tensor, f_obs: _Tensor, free: _Tensor) -> Any:
    'The sum of |f_obs - |f_model|| over the sum of f_obs, with no rescaling.'

@_op
def ramp_filter(projections: _Tensor, *, window: Literal['none', 'shepp_logan', 'hann'] = ..., padding: int = ...) -> Any:
    'The filter of filtered back-projection, scaled by pi / A so that backproject then gives attenuation per voxel.'

@_op
def ray_sum(density: _Tensor, points: _Tensor, *, samples: int) -> Any:
    "Line integrals: 2 / (S - 1) times the sum of each ray's densities, over its samples with |x| <= 1 and |y| <= 1."

@_op
def rays(pixels: _Tensor, tilt: _Tensor, z1: _Tensor, z3: _Tensor, shifts: _Tensor, *, size: int, samples: int) -> Any:
    'Sample points along the rays of a tilt series, whose axis is horizontal where z3 is 0.'

@_op
def real(x: _Tensor) -> Any:
    'The real part.'

@_op
def reflection_info(hkl: _Tensor, symops: _Tensor, *, cell: float | Sequence[float] | _Array) -> Any:
    "Each reflection's resolution, and what symmetry says of it."

@_op
def regrid(x: _Tensor, lat: _Tensor, lon: _Tensor, *, shape: int | Sequence[int] | _Array, grid: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] = ...) -> Any:
    'A global field on any latitudes and longitudes, averaged by area onto a grid, which conserves its integral.'

@_op
def relative_error(x: Any, reference: Any) -> Any:
    'norm(x - reference) / norm(reference).'

@_op
def relu(x: _Tensor) -> Any:
    'maximum(x, 0).'

@_op
def remove_outliers(x: _Tensor, *, threshold: float = ..., spreads: float = ...) -> Any:
    'Replaces zingers, and other pixels that stand out from their image by both of the limits, by the median of the 3 x 3 pixels about them.'

@_op
def remove_stripes(x: Any, method: Any = ..., window: Any = None, snr: Any = ...) -> Any:
    'Removes from a sinogram the stripes that would make rings, after Vo, Atwood and Drakopoulos (2018).'

@_op
def require(x: _Tensor, condition: _Tensor, message: str) -> Any:
    'x itself; but if it is used and the condition fails anywhere, the run ends with the message.'

@_op
def reshape(x: _Tensor, shape: int | Sequence[int] | _Array) -> Any:
    'The same elements in another shape.'

@_op
def restraint_tables(model: Any, library: Any = None, ligands: Any = None, *, hydrogens: bool = ..., nuclei: bool = ...) -> Any:
    "A model's tables for geometry_restraints, from dictionaries with their links and modifications."

@_op
def rfft(x: _Tensor, s: int | Sequence[int] | _Array | None = None, axes: int | Sequence[int] | _Array | None = None, norm: Literal['backward', 'ortho', 'forward'] = ...) -> Any:
    'The transform of real data, with half of the last transformed axis, as numpy.fft.rfftn.'

@_op
def rfftfreq(n: int, d: _Tensor | None = None) -> Any:
    "The frequencies of rfft's last axis, in cycles per unit."

@_op
def ride(xyz: Any, frame: Any, mix: Any, arm: Any) -> Any:
    'The places of riding hydrogens, [K, 3], from the tables of riding_hydrogens.'

@_op
def riding_hydrogens(model: Any, library: Any = None, ligands: Any = None, bond: _Tensor = ..., *, nuclei: bool = ...) -> Any:
    "The tables by which the block `ride` places a model's K hydrogens: its own, and those that it lacks and its other atoms fix."

@_op
def rms_angle_error(xyz: Any, angle: Any, angle_param: Any) -> Any:
    'The r.m.s.'

@_op
def rms_bond_error(xyz: Any, bond: Any, bond_param: Any) -> Any:
    'The r.m.s.'

@_op
def roll(x: _Tensor, shift: int | Sequence[int] | _Array, axis: int | Sequence[int] | _Array | None = None) -> Any:
    'Moves elements to higher indices, cyclically.'

@_op
def rotate(volume: _Tensor, rotations: _Tensor, *, mode: Literal['linear', 'nearest'] = ..., radius: int | None = None) -> Any:
    'Rotated copies of a periodic volume: out(u) = volume(R^T u) for offsets u = (x, y, z) from voxel 0 within a ball, and 0 outside it.'

@_op
def rotation_set(*, angle: float = ...) -> Any:
    "Rotations such that any other is within about an angle of one of them: Karney's sets, as in PowerFit."

@_op
def round(x: _Tensor, decimals: int = ...) -> Any:
    'The nearest number with so many decimals; halves go to the even one.'

@_op
def scale_model(f_calc: _Tensor, f_mask: _Tensor, hkl: _Tensor, scale: _Tensor, *, cell: float | Sequence[float] | _Array) -> Any:
    'Adds the bulk solvent, and scales to the data: k exp(-s^T B s / 4) (f_calc + k_sol exp(-b_sol s^2 / 4) f_mask).'

@_op
def searchsorted(a: _Tensor, v: _Tensor, side: Literal['left', 'right'] = ...) -> Any:
    'Where each value would be inserted to keep a vector sorted.'

@_op
def shape(x: _Tensor) -> Any:
    'The lengths of the axes: a constant.'

@_op
def shell_sums(x: Any, shell: Any, count: Any) -> Any:
    'The sums over shells along the last axis, as [..., count].'

@_op
def short_scan_weights(angles: Any, fan: Any, blend: Any = None) -> Any:
    "Parker's (1982) weights for a fan beam over less than a full turn, as [A, U]."

@_op
def sht(x: _Tensor, *, grid: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] | None = None, lmax: int | None = None, mmax: int | None = None) -> Any:
    "The spherical harmonic transform of a real field, as torch-harmonics' RealSHT: the integral of x conj(Y[l, m]) by the grid's quadrature."

@_op
def sigmoid(x: _Tensor) -> Any:
    '1 / (1 + exp(-x)).'

@_op
def sign(x: _Tensor) -> Any:
    'x / abs(x), and 0 at 0.'

@_op
def sin(x: _Tensor) -> Any:
    'The sine, of radians.'

@_op
def size(x: _Tensor) -> Any:
    'The number of elements: a constant.'

@_op
def soft_threshold(x: Any, threshold: Any) -> Any:
    'Moves each element towards 0 by the threshold, and no further.'

@_op
def softplus(x: _Tensor) -> Any:
    'log(1 + exp(x)), without overflow.'

@_op
def solve(a: _Tensor, b: _Tensor) -> Any:
    'The x for which a @ x is b, by elimination in float64.'

@_op
def solvent_mask(xyz: _Tensor, radius: _Tensor, symops: _Tensor, *, cell: float | Sequence[float] | _Array, grid: int | Sequence[int] | _Array, r_probe: float = ..., r_shrink: float = ...) -> Any:
    'The bulk solvent of a whole cell, as 1.'

@_op
def sort(x: _Tensor, axis: int = ...) -> Any:
    'The elements in ascending order.'

@_op
def special_positions(xyz: _Tensor, symops: _Tensor, *, cell: float | Sequence[float] | _Array, reach: float = ...) -> Any:
    'The atoms that lie on a symmetry element, as they are within reach of their own copies.'

@_op
def sphere_attention(k: _Tensor, v: _Tensor, q: _Tensor, quad_weights: _Tensor | None = None, col_idx: _Tensor | None = None, row_off: _Tensor | None = None, *, grid_in: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] | None = None, grid_out: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] | None = None, theta_cutoff: float | None = None, heads: int = ..., scale: float | None = None) -> Any:
    'Neighbourhood attention on the sphere: each query takes the mean of the values within theta_cutoff of it, weighted by exp(scale q .'

@_op
def sphere_attention_layer(query: _Tensor, key: _Tensor | None = None, value: _Tensor | None = None, q_weights: _Tensor = ..., k_weights: _Tensor = ..., v_weights: _Tensor = ..., proj_weights: _Tensor = ..., q_bias: _Tensor | None = None, k_bias: _Tensor | None = None, v_bias: _Tensor | None = None, proj_bias: _Tensor | None = None, q_norm_weights: _Tensor | None = None, k_norm_weights: _Tensor | None = None, quad_weights: _Tensor | None = None, col_idx: _Tensor | None = None, row_off: _Tensor | None = None, *, grid_in: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] | None = None, grid_out: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] | None = None, theta_cutoff: float | None = None, heads: int = ..., scale: float | None = None) -> Any:
    "An attention layer, as torch-harmonics' NeighborhoodAttentionS2, with its names for the weights: a projection of each input at every point, sphere_attention, and a last projection."

@_op
def sphere_field(x: _Tensor, lat: _Tensor, lon: _Tensor) -> Any:
    "A global field from a file, made ready for the sphere's ops: rows from north to south, columns eastwards without a repeated last one, and 0 for missing values, which would spread round their rings."

@_op
def sphere_grid(*, grid: Literal['equiangular', 'legendre_gauss', 'lobatto', 'equiangular_trapezoidal', 'equiangular_centred'] = ..., nlat: int, nlon: int) -> Any:
    'The coordinates and quadrature weights of a grid on the sphere.'

@_op
def splat(xyz: _Tensor, b: _Tensor, u: _Tensor | None = None, occ: _Tensor = ..., ff_a: _Tensor = ..., ff_b: _Tensor = ..., offsets: _Tensor | None = None, *, cell: float | Sequence[float] | _Array, grid: int | Sequence[int] | _Array, blur: float = ..., cutoff: float = ...) -> Any:
    'The density of atoms on a periodic grid, without symmetry.'

@_op
def sqrt(x: _Tensor) -> Any:
    'The square root.'

@_op
def stack(arrays: Sequence[_Tensor], axis: int = ...) -> Any:
    'Joins tensors of one shape along a new axis.'

@_op
def std(x: _Tensor, axis: int | Sequence[int] | _Array | None = None, *, keepdims: bool = ..., ddof: float = ...) -> Any:
    'The standard deviation.'

@_op
def straighten_axis(views: Any, tilt: Any, centre: Any, middle: Any) -> Any:
    'Resamples views, bilinearly, so that a tilted rotation axis stands upright.'

@_op
def structure_factors(density: _Tensor, density_imag: _Tensor | None = None, hkl: _Tensor = ..., symops: _Tensor = ..., *, cell: float | Sequence[float] | _Array, blur: float = ...) -> Any:
    'The structure factors of a density and its symmetry copies: the integral over the cell of density exp(2 pi i h .'

@_op
def subtract(a: _Tensor, b: _Tensor) -> Any:
    'a - b.'

@_op
def subunits(model: Any) -> Any:
    "A model's rigid bodies, the copies among its chains, and its peptide backbones."

@_op
def sum(x: _Tensor, axis: int | Sequence[int] | _Array | None = None, *, keepdims: bool = ...) -> Any:
    'The sum.'

@_op
def survey_views(angles: _Tensor, *, spread: int, rows: int, columns: int) -> Any:
    'A few views that stand for a scan: some spread over its angles, and those that find_axis would compare.'

@_op
def symmetrize(density: _Tensor, symops: _Tensor) -> Any:
    "The sum of a density's symmetry copies, density(R x + t)."

@_op
def take(x: _Tensor, indices: _Tensor, axis: int | None = None) -> Any:
    'The elements at the given indices along an axis: x[indices] on axis 0.'

@_op
def tally(x: _Tensor, condition: _Tensor, message: str) -> Any:
    'x itself; but if it is used and the condition holds anywhere, the run notes the message.'

@_op
def tan(x: _Tensor) -> Any:
    'The tangent, of radians.'

@_op
def tanh(x: _Tensor) -> Any:
    'The hyperbolic tangent.'

@_op
def torsion_angles(points: Any) -> Any:
    'The dihedral angles of four points, in degrees.'

@_op
def transpose(x: _Tensor, axes: int | Sequence[int] | _Array | None = None) -> Any:
    'The axes in another order.'

@_op
def tv(volume: _Tensor, *, kind: Literal['iso', 'sq', 'l1'] = ..., eps: float = ...) -> Any:
    'Total variation over the last three axes, from the forward differences d, h and w, with no wrap or padding.'

@_op
def twin_laws(cell: _Tensor, symops: _Tensor, *, obliquity: float = ...) -> Any:
    'The rotations that the lattice has and the space group lacks: the ways in which a crystal can be twinned, or its data indexed.'

@_op
def uniform(low: _Tensor | None = None, high: _Tensor | None = None, size: int | Sequence[int] | _Array | None = None, key: _Tensor | None = None) -> Any:
    'Uniformly distributed numbers, fixed by the seed and any key.'

@_op
def unique_reflections(cell: _Tensor, symops: _Tensor, *, d_min: float) -> Any:
    "The reflections of CCP4's asymmetric unit out to a resolution, without 000 and the systematic absences."

@_op
def unit_length(units: str | None = None, *, input: Any = None, dataset: str | None = None) -> Any:
    "The angstroms in a unit of length, given by name or by an HDF5 dataset's attribute `units`."

@_op
def unit_vectors(x: Any) -> Any:
    'Vectors along the last axis, scaled to a length of 1.'

@_op
def unsort(values: _Tensor, like: _Tensor, axis: int = ...) -> Any:
    'Moves values back as sorting moved another tensor, so that unsort(sort(x), x) is x.'

@_op
def view_weights(angles: _Tensor, *, full_turn: bool = ...) -> Any:
    "Each view's share of the directions, for filtered back-projection: half the gaps to its neighbours."

@_op
def where(condition: _Tensor, a: _Tensor, b: _Tensor) -> Any:
    'a where the condition holds, and b elsewhere.'

@_op
def widest_gap(angles: Any) -> Any:
    'The widest gap between the directions of views, as [its width, the direction in which it ends], in radians.'

@_op
def zeros(shape: int | Sequence[int] | _Array, dtype: Any = None) -> Any:
    'A tensor of zeros.'

@_op
def zeros_like(x: _Tensor) -> Any:
    'Zeros with the shape and dtype of x.'
