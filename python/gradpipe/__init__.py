"""Runs gradpipe's recipes, and calls its ops and your own blocks on NumPy, PyTorch and CuPy arrays."""

import importlib as _importlib
from types import ModuleType as _Module

from gradpipe import ops
from gradpipe._function import Function, function
from gradpipe._library import version as _version
from gradpipe._messages import RecipeError, RecipeWarning, RunError
from gradpipe._program import synchronize
from gradpipe._result import Result
from gradpipe._run import run

__all__ = ["Function", "RecipeError", "RecipeWarning", "Result", "RunError", "function", "ops", "run", "synchronize"]
__version__ = _version()


def __getattr__(name: str) -> _Module:
    if name != "nn":  # which imports PyTorch
        raise AttributeError(f"module 'gradpipe' has no attribute {name!r}")
    return _importlib.import_module("gradpipe.nn")
