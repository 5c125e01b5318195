"""PyTorch's tensors. _numpy says what each function does."""

import functools
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake
from torch.utils.weak import WeakTensorKeyDictionary

from gradpipe import _numpy
from gradpipe._arguments import Arrays
from gradpipe._library import DTYPES
from gradpipe._messages import RecipeError
from gradpipe._torch_op import PLAIN
from gradpipe._torch_op import apply as run

__all__ = ["fingerprint", "outline", "prepare", "run", "types", "values"]

_NAMES = {getattr(torch, name): name for name in DTYPES}
_SCALARS = frozenset([type(None), bool, int, float, str])
_LISTS = frozenset([list, tuple, torch.Size])
_fingerprints = WeakTensorKeyDictionary()  # of tensors on a GPU, each with the state that it was taken in


def _name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _converted(name: str, tensor: Tensor) -> Tensor:
    if tensor.is_floating_point() and torch.is_autocast_enabled(tensor.device.type):
        return tensor.float()
    return tensor.to(getattr(torch, _numpy.usable_dtype(name, _name_of(tensor.dtype))))


@functools.cache
def _device_name(device: torch.device) -> str | None:
    return str(device) if device.type in ("cpu", "cuda") else None


def prepare(arrays: Arrays) -> tuple[list[Any], str]:
    prepared, device, first = [], None, ""
    for name, array in arrays.items():
        if isinstance(array, Tensor):
            if device is None:
                device, first = array.device, name
            elif array.device != device:
                raise RecipeError(f"'{name}' is on {array.device}, but '{first}' is on {device}")
            if array.layout is not torch.strided or array.is_nested:
                raise RecipeError(f"'{name}' must be a dense tensor")
            prepared.append(array if array.dtype in _NAMES else _converted(name, array))
    device_name = _device_name(device)
    if device_name is None:
        raise RecipeError(f"'{first}' is on the device {device}; move it to cpu or cuda")
    for place, (name, array) in enumerate(arrays.items() if len(prepared) < len(arrays) else ()):
        if not isinstance(array, Tensor):
            host = _numpy.beside(name, array, [_NAMES[x.dtype] for x in prepared])
            prepared.insert(place, torch.as_tensor(host, device=device))
    return prepared, device_name


def outline(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, list[Tensor]]:
    """A quick key for a call on plain tensors and settings, by which its repeats skip all of the above; or None."""
    parts: list[Any] = [*kwargs]
    tensors = []
    for value in (*args, *kwargs.values()):
        kind = type(value)
        if kind in PLAIN and not value.is_nested:
            parts.append((value.shape, value.dtype, value.device, value.layout))
            tensors.append(value)
        elif kind in _SCALARS or (kind in _LISTS and _SCALARS.issuperset(map(type, value))):
            parts.append(repr(value))
        else:
            return None, []
    return (len(args), *parts), tensors


def types(tensors: list[Tensor]) -> tuple[tuple[str, tuple[int, ...]], ...]:
    """Where torch.compile has left a length open, int() has it guard that length."""
    return tuple([(_NAMES[x.dtype], x.shape if type(x) in PLAIN else tuple(map(int, x.shape))) for x in tensors])


def values(tensor: Tensor) -> NDArray[Any] | None:
    if is_fake(tensor):
        return None
    with torch._C._DisableFuncTorch():
        return _numpy.from_any("", tensor)


def fingerprint(tensor: Tensor) -> bytes | None:
    """To read a GPU's would wait for it. So, as in autograd, one counts as unchanged while its version is."""
    if is_fake(tensor):
        return None
    if not tensor.is_cuda or tensor.is_inference() or torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return _numpy.fingerprint(values(tensor))
    state = tensor._version, tensor.data_ptr()
    known: tuple[Any, bytes] | None = _fingerprints.get(tensor)
    if known is None or known[0] != state:
        known = _fingerprints[tensor] = state, _numpy.fingerprint(values(tensor))
    return known[1]
