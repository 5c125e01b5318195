"""A planned call, and its derivatives, on raw memory."""

import atexit
import weakref
from collections.abc import Callable, Iterable
from ctypes import byref, c_bool, c_void_p
from typing import Any, NamedTuple

from gradpipe._forks import call
from gradpipe._library import CATALOG, DTYPES, Signature, decode, library
from gradpipe._messages import LISTENER, RecipeError, RunError, check, warn

Flags = tuple[bool, ...]  # one for each input, or for each output


class Operand(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    differentiable: bool
    constant: bool
    saved: bool
    hidden: bool


def _operands(described: Any) -> tuple[Operand, ...]:
    return tuple(
        Operand(
            decode(o.name), DTYPES[o.dtype], tuple(o.shape[: o.rank]), o.differentiable, o.constant, o.saved, o.hidden
        )
        for o in described
    )


class _Family:
    """Owns a program and those that are derived from it."""

    def __init__(self, address: int, on_gpu: bool) -> None:
        self.address = address
        if on_gpu:
            _on_gpu.add(self)
        weakref.finalize(self, _abandoned.append, address).atexit = False


_on_gpu: weakref.WeakSet[_Family] = weakref.WeakSet()
# To destroy one waits for the GPU, which a collection must not do: a CUDA graph may be being captured.
_abandoned: list[int] = []
# Those that a CUDA graph or a compiled graph may use at any later time.
kept_for_good: set["Program"] = set()


def _finish_with_warning(address: int) -> None:
    try:
        check(call(library.gp_program_finish, address, LISTENER))
    except (RecipeError, RunError) as error:
        warn(str(error))


def _destroy_abandoned() -> None:
    while True:
        try:
            address = _abandoned.pop()
        except IndexError:
            return
        _finish_with_warning(address)
        call(library.gp_program_destroy, address)


def synchronize() -> None:
    """Waits for the GPUs, and raises the RecipeError of any call whose data they have found wrong."""
    for family in list(_on_gpu):
        check(call(library.gp_program_finish, family.address, LISTENER))


@atexit.register
def _report_last_calls() -> None:
    for family in list(_on_gpu):
        _finish_with_warning(family.address)


class Program:
    def __init__(self, address: int, family: _Family, device: str) -> None:
        interface = library.gp_program_interface(address).contents
        self.inputs = _operands(interface.inputs[: interface.input_count])
        self.outputs = _operands(interface.outputs[: interface.output_count])
        self.workspace_bytes: int = interface.workspace_bytes
        self.alignment: int = interface.alignment
        self.device = device
        self.binding: Any = None  # what its kind of array has worked out from the above
        self._address = address
        self._family = family
        self._input_addresses = c_void_p * len(self.inputs)
        self._output_addresses = c_void_p * len(self.outputs)
        self._derived: dict[tuple[Any, ...], Program] = {}
        self._without_vjp: set[Flags] = set()

    @staticmethod
    def create(signature: Signature) -> "Program":
        _destroy_abandoned()
        address = c_void_p()
        status = call(library.gp_program_create, CATALOG, byref(signature), LISTENER, byref(address))
        device = decode(signature.device)
        family = _Family(address.value, device != "cpu") if address.value else None  # before a warning can raise
        check(status)
        assert address.value and family
        return Program(address.value, family, device)

    def run(self, inputs: Iterable[int], outputs: Iterable[int], workspace: int, stream: int) -> None:
        addresses = self._input_addresses(*inputs), self._output_addresses(*outputs)
        check(call(library.gp_program_run, self._address, *addresses, workspace, stream, LISTENER))

    def _derive(self, derive: Callable[..., int], *flags: Flags) -> "Program":
        key = derive.__name__, *flags
        if key not in self._derived:
            address = c_void_p()
            arrays = [(c_bool * len(each))(*each) for each in flags]
            check(call(derive, self._address, *arrays, LISTENER, byref(address)))
            assert address.value
            self._derived[key] = Program(address.value, self._family, self.device)
        return self._derived[key]

    def saving(self, wrt: Flags) -> "Program":
        """Where there is no vjp to save for, this program itself: that is a mistake only once it is asked for."""
        try:
            return self if wrt in self._without_vjp else self._derive(library.gp_program_saving, wrt)
        except RecipeError:
            self._without_vjp.add(wrt)
            return self

    def vjp(self, wrt: Flags, seeded: Flags) -> "Program":
        return self._derive(library.gp_program_vjp, wrt, seeded)

    def jvp(self, wrt: Flags) -> "Program":
        return self._derive(library.gp_program_jvp, wrt)
