"""libgradpipe's C interface, as gradpipe.h and gradpipe_program.h declare it."""

import os
from collections.abc import Iterable
from ctypes import CDLL, CFUNCTYPE, POINTER, Structure, c_bool, c_char_p, c_double, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any

DTYPES = ("bool", "int32", "int64", "float32", "float64", "complex64", "complex128")  # by gp_dtype
DONE, FAILED, MISTAKE = 0, 1, 2
NOTE, WARNING, ERROR = 0, 1, 2
RUN, DESCRIBE_FUNCTIONS = 0, 13


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Array(Structure):
    _fields_ = [("name", c_char_p), *_fields(c_int, "dtype rank"), ("shape", POINTER(c_int64)), ("data", c_void_p)]


class Progress(Structure):
    _fields_ = [
        ("stage", c_char_p),
        *_fields(c_int64, "step steps"),
        *_fields(c_double, "loss seconds"),
        ("finished", c_bool),
        ("units", c_char_p),
        ("first", c_int64),
    ]


class FinishedRun(Structure):
    _fields_ = [*_fields(c_char_p, "name directory report"), ("history", POINTER(Array))]


OnPrint = CFUNCTYPE(None, c_void_p, c_char_p)
OnMessage = CFUNCTYPE(None, c_void_p, c_int, c_char_p)
OnProgress = CFUNCTYPE(None, c_void_p, POINTER(Progress))
OnOutput = CFUNCTYPE(None, c_void_p, POINTER(Array))
OnFinished = CFUNCTYPE(None, c_void_p, POINTER(FinishedRun))
Fetch = CFUNCTYPE(c_void_p, c_void_p, c_int)


class Listener(Structure):
    _fields_ = [
        ("context", c_void_p),
        ("print", OnPrint),
        ("message", OnMessage),
        ("progress", OnProgress),
        ("scalar", c_void_p),
        ("output", OnOutput),
    ]


class Job(Structure):
    _fields_ = [
        ("command", c_int),
        *_fields(c_char_p, "subject directory"),
        *_fields(POINTER(c_char_p), "assignments sweeps plugins"),
        *_fields(c_char_p, "params_file device precision seed threads checkpoint_every point"),
        *_fields(c_bool, "force resume profile unordered joins_ranks"),
        ("stop", POINTER(c_int)),
        ("recipe_text", c_char_p),
        ("inputs", POINTER(Array)),
        ("in_memory", c_bool),
    ]


class Signature(Structure):
    _fields_ = [
        ("expression", c_char_p),
        ("arrays", POINTER(Array)),
        ("fetch", Fetch),
        ("context", c_void_p),
        *_fields(c_char_p, "device recipe recipe_text precision seed"),
        *_fields(POINTER(c_char_p), "assignments plugins"),
        ("unordered", c_bool),
    ]


class Operand(Structure):
    _fields_ = [
        ("name", c_char_p),
        *_fields(c_int, "dtype rank"),
        ("shape", POINTER(c_int64)),
        *_fields(c_bool, "differentiable constant saved hidden"),
    ]


class Interface(Structure):
    _fields_ = [
        *_fields(POINTER(Operand), "inputs outputs"),
        *_fields(c_int, "input_count output_count"),
        *_fields(c_int64, "workspace_bytes alignment"),
    ]


library = CDLL(str(Path(__file__).with_name("libgradpipe.so")))
for name, result, pointers in [
    ("gp_version", c_char_p, 0),
    ("gp_shipped_catalog", c_void_p, 0),
    ("gp_execute_runs", c_int, 4),
    ("gp_program_create", c_int, 4),
    ("gp_program_destroy", None, 1),
    ("gp_program_interface", POINTER(Interface), 1),
    ("gp_program_saving", c_int, 4),
    ("gp_program_vjp", c_int, 5),
    ("gp_program_jvp", c_int, 4),
    ("gp_program_run", c_int, 6),
    ("gp_program_finish", c_int, 2),
]:
    getattr(library, name).restype = result
    getattr(library, name).argtypes = [c_void_p] * pointers
CATALOG = library.gp_shipped_catalog()


def version() -> str:
    return decode(library.gp_version())


def decode(text: bytes) -> str:
    return text.decode(errors="replace")


def encode(value: Any) -> bytes | None:
    """None stays, as C's NULL."""
    if value is None:
        return None
    text = os.fsencode(value if isinstance(value, str | bytes | os.PathLike) else str(value))
    if b"\0" in text:
        raise ValueError(f"{value!r} has a NUL character")
    return text


def text_list(values: Iterable[Any]) -> Any:
    texts = [encode(value) for value in values]
    return (c_char_p * (len(texts) + 1))(*texts)


def describe_array(name: str, dtype: str, shape: tuple[int, ...], address: int | None = None) -> Array:
    return Array(encode(name), DTYPES.index(dtype), len(shape), (c_int64 * len(shape))(*shape), address)


def array_list(arrays: list[Array]) -> Any:
    return (Array * (len(arrays) + 1))(*arrays)
