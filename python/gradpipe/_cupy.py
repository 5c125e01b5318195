"""CuPy's arrays. _numpy says what each function does."""

from typing import Any

import cupy

from gradpipe import _numpy
from gradpipe._arguments import Arrays
from gradpipe._messages import RecipeError
from gradpipe._numpy import fingerprint, types, values
from gradpipe._program import Program, kept_for_good

__all__ = ["fingerprint", "prepare", "run", "types", "values"]


def prepare(arrays: Arrays) -> tuple[list[Any], str]:
    own = {name: array for name, array in arrays.items() if isinstance(array, cupy.ndarray)}
    first, device = next((name, array.device) for name, array in own.items())
    dtypes = [array.dtype.name for array in own.values()]
    prepared = []
    with device:
        for name, array in arrays.items():
            if name not in own:
                array = cupy.asarray(_numpy.beside(name, array, dtypes))
            elif array.device != device:
                raise RecipeError(f"'{name}' is on cuda:{array.device.id}, but '{first}' is on cuda:{device.id}")
            prepared.append(cupy.asarray(array, _numpy.usable_dtype(name, array.dtype.name), order="C"))
    return prepared, f"cuda:{device.id}"


def run(program: Program, arrays: list[Any]) -> list[Any]:
    with arrays[0].device:
        stream = cupy.cuda.get_current_stream()
        if stream.ptr and stream.is_capturing():
            kept_for_good.add(program)
        arrays = [array.copy() if array.data.ptr % program.alignment else array for array in arrays]
        outputs = [cupy.empty(output.shape, output.dtype) for output in program.outputs]
        workspace = cupy.cuda.alloc(program.workspace_bytes)
        program.run([x.data.ptr for x in arrays], [y.data.ptr for y in outputs], workspace.ptr, stream.ptr)
    return outputs
