"""The op torch.ops.gradpipe.run(program, inputs), and its derivatives. Those are programs too, so they nest."""

import hashlib
import itertools
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._C._functorch import is_functorch_wrapped_tensor
from torch.autograd import forward_ad

from gradpipe._messages import RecipeError
from gradpipe._program import Flags, Program, kept_for_good

_programs: weakref.WeakValueDictionary[str, Program] = weakref.WeakValueDictionary()
_numbers = itertools.count()
PLAIN = frozenset([Tensor, torch.nn.Parameter])


class _Binding:
    """A program in PyTorch's terms."""

    def __init__(self, program: Program) -> None:
        self.device = torch.device(program.device)
        self.gpu = self.device.index
        self.alignments = [max(program.alignment, getattr(torch, x.dtype).itemsize) for x in program.inputs]
        self.inputs = [(x.shape, getattr(torch, x.dtype), self.device) for x in program.inputs]
        self.outputs = [(y.shape, getattr(torch, y.dtype)) for y in program.outputs]
        self.saved = [i for i, y in enumerate(program.outputs) if y.saved]
        self.fixed = [i for i, y in enumerate(program.outputs) if not y.differentiable]
        # Compiled code is cached on disk under this name, so that must tell what the code assumes.
        self.name = f"{next(_numbers)}:{hashlib.sha256(repr(self.outputs).encode()).hexdigest()[:16]}"
        _programs[self.name] = program


def _bind(program: Program) -> _Binding:
    binding = program.binding = _Binding(program)
    return binding


def _dense(tensor: Tensor, alignment: int) -> Tensor:
    tensor = tensor.contiguous()
    return tensor.clone() if tensor.data_ptr() % alignment else tensor


def _launch(program: Program, binding: _Binding, inputs: Sequence[Tensor]) -> list[Tensor]:
    device, room = binding.device, program.workspace_bytes
    if [(x.shape, x.dtype, x.device) for x in inputs] != binding.inputs:
        raise RecipeError(f"this program takes {binding.inputs}, and was given other tensors")
    inputs = list(map(_dense, inputs, binding.alignments))
    outputs = [torch.empty(size=shape, dtype=dtype, device=device) for shape, dtype in binding.outputs]
    if binding.gpu is None:
        workspace: Any = np.empty(room, np.uint8)  # which, unlike PyTorch, asks for huge pages
        address, stream = workspace.ctypes.data, 0
    else:
        workspace = torch.empty(size=(room,), dtype=torch.uint8, device=device) if room else None
        address, stream = workspace.data_ptr() if room else 0, torch._C._cuda_getCurrentRawStream(binding.gpu)
        if stream and torch._C._cuda_isCurrentStreamCapturing():
            kept_for_good.add(program)
    program.run(map(Tensor.data_ptr, inputs), map(Tensor.data_ptr, outputs), address, stream)
    return outputs


def _kernel(name: str, inputs: list[Tensor]) -> list[Tensor]:
    program = _programs[name]
    return _launch(program, program.binding, inputs)


def _shapes(name: str, inputs: list[Tensor]) -> list[Tensor]:
    program = _programs[name]
    kept_for_good.add(program)
    return [inputs[0].new_empty(shape, dtype=dtype) for shape, dtype in program.binding.outputs]


def _is_watched(inputs: Sequence[Tensor]) -> bool:
    """Whether a mode, a tracer, a subclass or a lazy view needs the dispatcher, which costs a third of a small call."""
    for x in inputs:
        if type(x) not in PLAIN or x.is_conj() or x.is_neg() or x._is_zerotensor() or is_functorch_wrapped_tensor(x):
            return True
    is_profiled = torch._C._autograd._profiler_enabled()
    return bool(torch._C._len_torch_dispatch_stack() or torch._C._is_tracing() or is_profiled)


def _dispatch(program: Program, inputs: Sequence[Tensor]) -> list[Tensor]:
    binding = program.binding or _bind(program)
    if not _is_watched(inputs):
        return _launch(program, binding, inputs)
    with torch._C._AutoDispatchBelowAutograd():
        outputs: list[Tensor] = _RUN(binding.name, inputs)
    return outputs


def _spread(values: Sequence[Tensor], places: Flags) -> list[Tensor | None]:
    remaining = iter(values)
    return [next(remaining) if is_given else None for is_given in places]


class _Run(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, program: Program, *inputs: Tensor) -> tuple[Tensor, ...]:
        outputs = tuple(_dispatch(program, inputs))
        _remember(ctx, (program, *inputs), outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        program, wrt = ctx.program, ctx.needs_input_grad[1:]
        seeded = tuple([v is not None and y.differentiable for v, y in zip(cotangents, program.outputs, strict=True)])
        if not any(seeded):
            return (None,) * (1 + len(wrt))
        seeds = [v for v in itertools.compress(cotangents, seeded) if v is not None]
        return None, *_spread(apply(program.vjp(wrt, seeded), [*_recall(ctx), *seeds]), wrt)

    @staticmethod
    def jvp(ctx: Any, _: None, *directions: Tensor | None) -> tuple[Tensor | None, ...]:
        program, saved = ctx.program, _recall(ctx)
        wrt = tuple([v is not None and x.differentiable for v, x in zip(directions, program.inputs, strict=True)])
        seeds = [v.to(x.dtype) for v, x, moves in zip(directions, saved, wrt, strict=False) if moves and v is not None]
        tangents = apply(program.jvp(wrt), [*saved, *seeds])
        return tuple(_spread(tangents, tuple(y.differentiable for y in program.outputs)))


def _remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.program = inputs[0]
    binding = ctx.program.binding
    saved = *inputs[1:], *[output[i] for i in binding.saved]
    ctx.save_for_backward(*saved)
    if forward_ad._current_level >= 0:
        ctx.save_for_forward(*saved)
    ctx.mark_non_differentiable(*[output[i] for i in binding.fixed])
    ctx.set_materialize_grads(False)


def _recall(ctx: Any) -> list[Tensor]:
    """The saved outputs only spare work: derivatives of every order reach the inputs without them."""
    saved, count = ctx.saved_tensors, len(ctx.program.inputs)
    return [*saved[:count], *[output.detach() for output in saved[count:]]]


class _Transformed(_Run):
    """The form that torch.func needs. It costs more for each call."""

    @staticmethod
    def forward(program: Program, *inputs: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        return tuple(_dispatch(program, inputs))

    setup_context = staticmethod(_remember)

    @staticmethod
    def vmap(info: Any, axes: tuple[int | None, ...], program: Program, *inputs: Tensor) -> tuple[Any, Any]:
        mapped = list(zip(inputs, axes[1:], strict=True))
        calls = [
            apply(program, [x if axis is None else x.select(axis, i) for x, axis in mapped])
            for i in range(info.batch_size)
        ]
        return tuple(torch.stack(each) for each in zip(*calls, strict=True)), (0,) * len(program.outputs)


def apply(program: Program, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    count = len(program.outputs)
    wrt = tuple([x.requires_grad for x in inputs]) if torch.is_grad_enabled() else ()
    is_transformed = torch._C._are_functorch_transforms_active()
    if any(wrt):
        program = program.saving(wrt)
    elif not is_transformed and forward_ad._current_level < 0:
        return _dispatch(program, inputs)
    function: Any = _Transformed if is_transformed else _Run
    outputs: Sequence[Tensor] = function.apply(program, *inputs)
    return outputs[:count]


_library = torch.library.Library("gradpipe", "DEF")
_library.define("run(str program, Tensor[] inputs) -> Tensor[]")
_library.impl("run", _kernel, "CPU")
_library.impl("run", _kernel, "CUDA")
_library.impl("run", lambda name, inputs: list(apply(_programs[name], inputs)), "Autograd")
torch.library.register_fake("gradpipe::run", _shapes, lib=_library)
_RUN = torch.ops.gradpipe.run.default
