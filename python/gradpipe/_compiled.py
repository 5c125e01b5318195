"""What torch.compile puts in its graph for a call. It traces through that only later, on tensors without data."""

from typing import Any

import torch
from torch._subclasses.fake_tensor import is_fake

from gradpipe import _torch  # noqa: F401 (it registers the op)
from gradpipe._function import by_key
from gradpipe._messages import RecipeError


def call(key: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return _untraced(key, args, kwargs)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _untraced(key: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """What cannot be planned without data breaks the graph, and then comes here again with real tensors."""
    try:
        return by_key[key](*_concrete(args), **_concrete(kwargs))
    except RecipeError as error:
        if any(map(is_fake, torch.utils._pytree.tree_leaves((args, kwargs)))):
            raise NotImplementedError(str(error)) from None
        raise


def _concrete(arguments: Any) -> Any:
    """A plan holds for one value of each number, so the graph must too."""
    return torch.utils._pytree.tree_map(_number, arguments)


def _number(value: Any) -> Any:
    return (
        int(value) if isinstance(value, torch.SymInt) else float(value) if isinstance(value, torch.SymFloat) else value
    )


torch.compiler.allow_in_graph(call)
