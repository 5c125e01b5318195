"""Every op and shipped block, as a function of NumPy, PyTorch or CuPy arrays. `help` describes each."""

from gradpipe._description import describe as _describe
from gradpipe._function import Function as _Function

_ONLY_IN_A_GRAPH = {"at_start", "collect", "detach", "fold", "grad", "jvp", "vjp"}
_functions = {name: _Function(each) for name, each in _describe()[0].items() if name not in _ONLY_IN_A_GRAPH}

__all__ = sorted(_functions)
globals().update(_functions)
