"""Spells a recipe and its params, given as Python's objects, as the command line would."""

import json
import math
import os
import re
from collections.abc import Mapping
from typing import Any

from gradpipe._arguments import require_no_derivative
from gradpipe._messages import RecipeError

Recipe = str | os.PathLike[str] | Mapping[str, Any]  # a shipped one's name, a path, or the recipe itself

_MOST_ELEMENTS = 1 << 16  # of an array that is spelt as a list
ARRAYS_ARE_INPUTS = "give data as `inputs`, in place of the file that a param would name"


def _scalar_text(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, slice):
        return ":".join("" if bound is None else str(bound) for bound in (value.start, value.stop, value.step))
    if not isinstance(value, int | float | complex | str | os.PathLike):
        hint = f"; {ARRAYS_ARE_INPUTS}" if hasattr(value, "shape") else ""
        raise RecipeError(f"a recipe cannot hold a {type(value).__name__}{hint}")
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def _plain(value: Any) -> Any:
    require_no_derivative("a tensor in a recipe", value)
    if isinstance(getattr(value, "shape", None), tuple) and math.prod(value.shape) > _MOST_ELEMENTS:
        raise RecipeError(f"an array of shape {list(value.shape)} is too large for a recipe; {ARRAYS_ARE_INPUTS}")
    return value.tolist() if hasattr(value, "tolist") else list(value) if isinstance(value, tuple | range) else value


def _yaml(value: Any, indent: str = "") -> str:
    """With a line for each key, so that a message's excerpt shows the one at fault."""
    value = _plain(value)
    if isinstance(value, Mapping):
        entries = (f"\n{indent} {_yaml(str(key))}: {_yaml(item, indent + ' ')}" for key, item in value.items())
        return "{" + ",".join(entries) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_yaml(item, indent) for item in value) + "]"
    text = _scalar_text(value)
    return json.dumps(text, ensure_ascii=False) if isinstance(value, str | slice | os.PathLike) else text


def subject_and_text(recipe: Recipe) -> tuple[str, str | None]:
    """The relative paths of a mapping start from the working directory."""
    if isinstance(recipe, Mapping):
        return "./recipe.yaml", _yaml(recipe)
    if not isinstance(recipe, str | os.PathLike):
        raise RecipeError(f"'recipe' must be a name, a path or a dict, not a {type(recipe).__name__}")
    return os.fsdecode(recipe), None


def assignments(params: Mapping[str, Any] | None) -> list[str]:
    texts = []
    for name, given in (params or {}).items():
        try:
            value = _plain(given)
            texts.append(f"{name}={_yaml(value) if isinstance(value, list) else _scalar_text(value)}")
        except RecipeError as error:
            raise RecipeError(f"param '{name}': {error}") from None
    return texts


def explain_arrays(error: RecipeError, params: Mapping[str, Any] | None) -> RecipeError:
    """Only the library knows which params are paths, and it takes an array's spelling for one."""
    for name, value in (params or {}).items():
        if getattr(value, "ndim", 0) and re.search(f"cannot open '[^']*{re.escape(_yaml(value)[:20])}", str(error)):
            return RecipeError(f"param '{name}' must be a path, not an array; {ARRAYS_ARE_INPUTS}")
    return error
