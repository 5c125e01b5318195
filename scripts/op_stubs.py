"""Rewrites python/gradpipe/ops.pyi from the descriptors. It takes the package from BUILD/python, or from build/."""

import inspect
import sys
import textwrap
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
STUBS = ROOT / "python" / "gradpipe" / "ops.pyi"
HEAD = """# Written by scripts/op_stubs.py. Change the descriptors, not this file.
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
"""
TYPES = {
    "tensor": "_Tensor",
    "list of tensors": "Sequence[_Tensor]",
    "integer": "int",
    "number": "float",
    "true or false": "bool",
    "integers": "int | Sequence[int] | _Array",
    "numbers": "float | Sequence[float] | _Array",
    "text": "str",
    "words": "Sequence[str | int]",
}


def type_of(argument: dict[str, Any]) -> str:
    if " | " in argument["kind"] and argument["name"] != "dtype":
        return f"Literal{argument['kind'].split(' | ')}"
    return TYPES.get(argument["kind"], "Any")


def stub(description: dict[str, Any], signature: inspect.Signature) -> str:
    types = {argument["name"]: type_of(argument) for argument in description["arguments"] or []}
    words: list[str] = []
    for parameter in signature.parameters.values():
        stars = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}.get(parameter.kind.name, "")
        if parameter.kind is parameter.KEYWORD_ONLY and not any(word[0] == "*" for word in words):
            words.append("*")
        kind = types.get(parameter.name, "Any") if not stars else "Any"
        if parameter.default is None:
            kind += " = None" if kind == "Any" else " | None = None"
        elif parameter.default is not parameter.empty:
            kind += " = ..."
        words.append(f"{stars}{parameter.name}: {kind}")
    summary = textwrap.shorten(description["help"].split(". ")[0].rstrip(".") + ".", 300)
    return f"@_op\ndef {description['name']}({', '.join(words)}) -> Any:\n    {summary!r}\n"


def stubs(package: Any) -> str:
    functions = (getattr(package.ops, name) for name in package.ops.__all__)
    return "\n".join([HEAD, *(stub(each._description, each.__signature__) for each in functions)])


if __name__ == "__main__":
    sys.path.insert(0, str((Path(sys.argv[1]) if sys.argv[1:] else ROOT / "build") / "python"))
    import gradpipe

    STUBS.write_text(stubs(gradpipe))
