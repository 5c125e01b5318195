"""Spells a call's arguments as an expression of the recipe's language, in which each array is a name."""

import json
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gradpipe._messages import RecipeError

Arrays = dict[str, Any]  # by those names

_KEYWORDS = frozenset("and or not if else null None".split())
_NOT_ARRAYS = type, np.dtype, np.generic
_LONGEST_LIST = 64  # of numbers. A longer one is passed as an array, so that other values need no other plan


def require_no_derivative(what: str, value: Any) -> None:
    """Of a value that is about to become a constant."""
    torch = sys.modules.get("torch")
    if not torch or not isinstance(value, torch.Tensor):
        return
    if value.requires_grad or torch.autograd.forward_ad.unpack_dual(value).tangent is not None:
        raise RecipeError(
            f"{what} is fixed at its present value, so its derivative would be lost; "
            "pass the tensor as an argument of each call, or detach() it"
        )


def _text(name: str, value: str) -> str:
    quote = '"' if "'" in value else "'"
    if quote in value or "\0" in value:
        raise RecipeError(f"'{name}' cannot have both kinds of quote, or a NUL character")
    return quote + value + quote


def _array(name: str, value: Any, arrays: Arrays) -> str:
    if name in arrays:
        raise RecipeError(f"'{name}' is given twice")
    arrays[name] = value
    return name


def _record(name: str, fields: Mapping[str, Any], arrays: Arrays) -> str:
    for field, value in fields.items():
        _array(f"{name}.{field}", value, arrays)
    return name


def _list(name: str, items: Any, arrays: Arrays) -> str:
    if len(items) > _LONGEST_LIST and all(type(item) in (int, float) for item in items):
        return _array(name, np.array(items), arrays)
    return "[" + ", ".join([spell(f"{name}_{i}", item, arrays) for i, item in enumerate(items)]) + "]"


_SCALARS: dict[type, Callable[[Any], str]] = {type(None): lambda _: "null", bool: json.dumps, int: repr, float: repr}


def spell(name: str, value: Any, arrays: Arrays) -> str:
    """`name` is the argument's. Its arrays are added to `arrays`."""
    if spelling := _SCALARS.get(type(value)):
        return spelling(value)
    if (hasattr(value, "ndim") or hasattr(value, "__array__")) and not isinstance(value, _NOT_ARRAYS):
        return _array(name, value, arrays)
    if isinstance(value, np.generic) and value.dtype.char not in "gGV":
        return spell(name, value.item(), arrays)
    if isinstance(value, int | float):  # of a subclass
        return repr(int(value) if isinstance(value, int) else float(value))
    if isinstance(value, complex):
        return f"complex({value.real!r}, {value.imag!r})"
    if isinstance(value, Mapping) or hasattr(value, "_asdict"):
        return _record(name, value if isinstance(value, Mapping) else value._asdict(), arrays)
    if isinstance(value, list | tuple | range):
        return _list(name, value, arrays)
    return _text(name, dtype_name(name, value, "an array, a number, a text or a list of them"))


def dtype_name(name: str, value: Any, wanted: str = "a dtype") -> str:
    """A text stays as it is."""
    if isinstance(value, str):
        return value
    if isinstance(value, np.dtype) or (
        isinstance(value, type) and issubclass(value, np.generic | int | float | complex)
    ):
        return np.dtype(value).name
    if type(value).__name__ == "dtype":
        return str(value).removeprefix("torch.")
    raise RecipeError(f"'{name}' must be {wanted}, not a {type(value).__name__}")


def spell_call(names: tuple[str, ...], args: Any, kwargs: Mapping[str, Any], arrays: Arrays) -> list[str]:
    """`names` are those of the arguments by position."""
    words = [spell(names[i] if i < len(names) else f"argument_{i}", arg, arrays) for i, arg in enumerate(args)]
    for name, value in kwargs.items():
        if not name.isidentifier() or name in _KEYWORDS:
            raise RecipeError(f"there is no argument {name!r}")
        words.append(f"{name}={spell(name, value, arrays)}")
    return words
