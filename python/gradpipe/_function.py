"""An op or a block as a Python function."""

import copyreg
import dataclasses
import functools
import importlib
import operator
import os
import sys
import uuid
import weakref
from collections import namedtuple
from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any

from numpy.typing import DTypeLike

from gradpipe import _description, _numpy, _recipe
from gradpipe._arguments import Arrays, dtype_name, require_no_derivative, spell_call
from gradpipe._messages import RecipeError
from gradpipe._plans import Setting, known, program_for
from gradpipe._program import Program

_SHIPPED = Setting()
by_key: "weakref.WeakValueDictionary[str, Function]" = weakref.WeakValueDictionary()  # for compiled graphs


@functools.cache
def _kind_of(array_type: type) -> ModuleType:
    """The module that works on such arrays. A library that has made none is never imported."""
    for library, name in ("torch", "Tensor"), ("cupy", "ndarray"):
        if sys.modules.get(library) and issubclass(array_type, getattr(sys.modules[library], name)):
            return importlib.import_module(f"gradpipe._{library}")
    return _numpy


def _kind_for(arrays: Arrays) -> ModuleType:
    """NumPy's arrays may stand beside those of one other kind."""
    kind, first = _numpy, ""
    for name, array in arrays.items():
        own = _kind_of(array.__class__)
        if kind is _numpy:
            kind, first = own, name
        elif own is not kind and own is not _numpy:
            raise RecipeError(f"'{name}' and '{first}' are arrays of different libraries")
    return kind


@functools.cache
def _named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    kind = namedtuple(name, [field.replace(".", "_") for field in fields], rename=True)  # type: ignore[misc]
    copyreg.pickle(kind, lambda values: (_record, (name, fields, tuple(values))))  # it is in no module
    return kind


def _record(name: str, fields: tuple[str, ...], values: Iterable[Any]) -> Any:
    return _named_tuple(name, fields)(*values)


class Function:
    """Takes NumPy, PyTorch or CuPy arrays, and returns the same kind; several results come as a named tuple."""

    def __init__(
        self, description: _description.Description, setting: Setting = _SHIPPED, fixed: tuple[str, ...] = ()
    ) -> None:
        self.__name__: str = description["name"]
        self.__doc__ = _description.help_text(description)
        self.__signature__ = _description.signature(description)
        self._description = description
        self._positional = _description.positional_names(description)
        self._setting = setting
        self._fixed = fixed  # the bound arguments, spelt
        self._torch: ModuleType | None = None  # once it has been called on tensors
        self._key = uuid.uuid4().hex
        by_key[self._key] = self
        weakref.finalize(self, known.forget, self._key).atexit = False

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch and torch.compiler.is_dynamo_compiling():
            from gradpipe._compiled import call

            return call(self._key, args, kwargs)
        key, tensors = self._torch.outline(args, kwargs) if self._torch else (None, [])
        program = known.get((self._key, key))
        if program and self._torch:
            return self._named(program, self._torch.run(program, tensors))
        kind, program, arrays = self._plan(args, kwargs)
        if key and tensors and all(map(operator.is_, tensors, arrays)) and not any(x.constant for x in program.inputs):
            known.put((self._key, key), program)
        return self._named(program, kind.run(program, arrays))

    def _plan(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[ModuleType, Program, list[Any]]:
        arrays: Arrays = {}
        try:
            words = spell_call(self._positional, args, kwargs, arrays)
        except RecursionError:
            raise RecipeError(f"an argument of '{self.__name__}' is nested too deeply, or holds itself") from None
        expression = f"{self.__name__}({', '.join([*words, *self._fixed])})"
        kind = _kind_for(arrays)
        if hasattr(kind, "outline"):
            self._torch = kind
        prepared, device = kind.prepare(arrays)
        program = program_for(self._key, self._setting, expression, list(arrays), prepared, device, kind)
        return kind, program, prepared

    def _named(self, program: Program, results: Sequence[Any]) -> Any:
        if len(results) == 1 and not program.outputs[0].name:
            return results[0]
        return _record(f"{self.__name__}_result", tuple(output.name for output in program.outputs), results)

    def bind(self, /, **constants: Any) -> "Function":
        """The function with these arguments fixed at their present values. A tensor with a derivative is refused.

        What depends only on them is computed once for each signature. The others keep their places and names.
        """
        arrays: Arrays = {}
        words = spell_call((), (), constants, arrays)
        for name, array in arrays.items():
            require_no_derivative(f"the bound '{name}'", array)
        bound = {name: _numpy.from_any(name, array).copy() for name, array in arrays.items()}
        setting = dataclasses.replace(self._setting, bound=self._setting.bound | bound)
        return Function(self._description, setting, (*self._fixed, *words))

    def __reduce__(self) -> tuple[Any, ...]:
        return Function, (self._description, self._setting, self._fixed)

    def __repr__(self) -> str:
        return f"<gradpipe function {self.__name__}>"


def function(
    recipe: _recipe.Recipe,
    block: str,
    params: Mapping[str, Any] | None = None,
    *,
    precision: DTypeLike = "float32",
    seed: int | None = None,
    unordered: bool = False,
    plugins: Iterable[str | os.PathLike[str]] = (),
) -> Function:
    """One of a recipe's blocks as a function. The block may use the recipe's params, inputs and nodes.

    `recipe` is a path, a shipped recipe's name, or a dict. `precision` serves calls that have no array of floats.
    The other arguments are as for `run`.
    """
    subject, text = _recipe.subject_and_text(recipe)
    assignments = tuple(_recipe.assignments(params))
    paths = tuple(os.path.abspath(plugin) for plugin in plugins)
    blocks, text = _description.describe(subject, text, assignments, paths)
    if block not in blocks:
        raise RecipeError(f"{subject} has no block {block!r}; it has {', '.join(blocks) or 'none'}")
    subject = subject if text is None else os.path.abspath(subject)  # it is read again for each new signature
    setting = Setting(subject, text, assignments, paths, dtype_name("precision", precision), seed, unordered)
    return Function(blocks[block], setting)
