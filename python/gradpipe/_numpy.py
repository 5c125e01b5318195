"""NumPy's arrays, which the CPU works on. _torch and _cupy have the same functions for theirs."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradpipe._arguments import Arrays
from gradpipe._library import DTYPES
from gradpipe._messages import RecipeError
from gradpipe._program import Program

WIDER = {"int8": "int32", "uint8": "int32", "int16": "int32", "uint16": "int32", "uint32": "int64", "uint64": "int64"}
_NAMES = {np.dtype(name): name for name in DTYPES}


def usable_dtype(name: str, dtype: str) -> str:
    """Narrow integers, such as a detector's counts, are widened."""
    if WIDER.get(dtype, dtype) not in DTYPES:
        raise RecipeError(f"'{name}' has the dtype {dtype}; convert it to one of {', '.join(DTYPES)}")
    return WIDER.get(dtype, dtype)


def from_any(name: str, value: Any) -> NDArray[Any]:
    """Dense, aligned, on the host and of one of DTYPES. It is copied only to make it so."""
    if type(value) is np.ndarray and value.dtype in _NAMES and value.flags.c_contiguous:
        return _aligned(value)
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise RecipeError(f"'{name}' has masked elements; give them a value, as {name}.filled(np.nan) does")
    if hasattr(value, "resolve_conj"):  # PyTorch's
        value = value.numpy(force=True)
    try:
        array = np.asarray(value.get() if hasattr(value, "__cuda_array_interface__") else value)
    except (TypeError, ValueError) as error:
        raise RecipeError(f"'{name}' is not an array: {error}") from None
    if array.dtype.name == "uint64" and array.max(initial=0) >= 2**63:
        raise RecipeError(f"'{name}' has integers beyond the limit of 2^63 - 1")
    return _aligned(np.asarray(array, usable_dtype(name, array.dtype.name), order="C"))


def _aligned(array: NDArray[Any]) -> NDArray[Any]:
    return array.copy() if address(array) % array.itemsize else array


def precision_of(dtypes: list[str], otherwise: str = "float32") -> str:
    """That of the widest floats among them."""
    if "float64" in dtypes or "complex128" in dtypes:
        return "float64"
    return "float32" if "float32" in dtypes or "complex64" in dtypes else otherwise


def beside(name: str, value: Any, dtypes: list[str]) -> NDArray[Any]:
    """Beside arrays of another kind with these dtypes, its floats take their precision."""
    array = from_any(name, value)
    real = precision_of(dtypes)
    return array.astype({"f": np.dtype(real), "c": np.result_type(real, 1j)}.get(array.dtype.kind, array.dtype))


def address(array: NDArray[Any]) -> int:
    return array.ctypes.data


def prepare(arrays: Arrays) -> tuple[list[Any], str]:
    """The arrays as `run` takes them, and their device."""
    return [from_any(name, value) for name, value in arrays.items()], "cpu"


def types(arrays: list[Any]) -> tuple[tuple[str, tuple[int, ...]], ...]:
    return tuple([(_NAMES[array.dtype], array.shape) for array in arrays])


def values(array: Any) -> NDArray[Any] | None:
    """On the host. None where they do not exist yet."""
    return from_any("", array)


def fingerprint(array: Any) -> bytes:
    """Of its values."""
    return hashlib.sha256(from_any("", array).data).digest()


def run(program: Program, arrays: list[Any]) -> list[Any]:
    outputs = [np.empty(output.shape, output.dtype) for output in program.outputs]
    workspace = np.empty(program.workspace_bytes, np.uint8)
    program.run([address(array) for array in arrays], [address(array) for array in outputs], address(workspace), 0)
    return outputs
