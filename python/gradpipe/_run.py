"""Runs a whole recipe. The job has a thread of its own, so that the caller's can see Ctrl-C."""

import contextlib
import ctypes
import functools
import os
import queue
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gradpipe import _forks, _library, _numpy, _recipe
from gradpipe._arguments import dtype_name
from gradpipe._console import Console, progress_line
from gradpipe._library import decode, encode, text_list
from gradpipe._messages import Messages, RecipeError, deliver, tidy, warn
from gradpipe._result import Result, StoredOutputs, datasets_in


def _copy_of(array: _library.Array) -> NDArray[Any]:
    copy = np.empty(array.shape[: array.rank], _library.DTYPES[array.dtype])
    ctypes.memmove(_numpy.address(copy), array.data, copy.nbytes)
    return copy


class _Job:
    """Its callbacks run on the job's thread. What they leave in `events` is done on the caller's."""

    def __init__(self, job: _library.Job, inputs: Any, quiet: bool) -> None:
        self.job, self.inputs, self.quiet = job, inputs, quiet  # the arrays must outlast the thread
        self.stop = ctypes.c_int()
        self.events: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self.console = Console()
        self.errors: Messages = []
        self.status: int | None = None
        self.outputs: dict[str, NDArray[Any]] = {}
        self.stored = StoredOutputs()
        self.result = Result(self.outputs if job.in_memory else self.stored)

    def later(self, action: Callable[..., object], *arguments: Any) -> None:
        self.events.put(functools.partial(action, *arguments))

    def callback(self, kind: Any, method: Callable[..., None]) -> Any:
        def guarded(_: Any, *arguments: Any) -> None:
            try:
                method(*arguments)
            except Exception as error:  # which cannot pass through C
                self.later(_raise, error)

        return kind(guarded)

    def on_message(self, severity: int, text: bytes) -> None:
        if severity == _library.ERROR or self.errors:
            self.errors.append((severity, tidy(text)))
        elif severity == _library.WARNING:
            self.later(warn, tidy(text))
        elif not self.quiet:
            self.later(self.console.say, tidy(text))

    def on_progress(self, now: Any) -> None:
        if not self.quiet:
            self.later(self.console.say if now[0].finished else self.console.advance, progress_line(now[0]))

    def on_output(self, array: Any) -> None:
        self.outputs[decode(array[0].name)] = _copy_of(array[0])

    def add_series(self, path: str, values: NDArray[Any]) -> None:
        stage, _, series = path.rpartition("/")
        self.result.history.setdefault(stage, {})[series] = values

    def read_directory(self, directory: Path, prefix: str) -> None:
        for path, dataset in datasets_in(self.stored.open(directory / "result.h5", prefix)["history"]).items():
            self.add_series(prefix + path, dataset[...])
        self.result.reports.append((directory / "report.html").read_text("utf-8", "replace"))

    def on_finished(self, finished: Any) -> None:
        run = finished[0]
        prefix = f"{decode(run.name)}/" if run.name else ""
        if run.directory:
            self.later(self.read_directory, Path(os.fsdecode(run.directory)), prefix)
            return
        self.result.reports.append(decode(run.report))
        for array in run.history:
            if not array.name:
                break
            self.add_series(prefix + decode(array.name), _copy_of(array))

    def execute(self) -> None:
        listener = _library.Listener(
            message=self.callback(_library.OnMessage, self.on_message),
            progress=self.callback(_library.OnProgress, self.on_progress),
            output=self.callback(_library.OnOutput, self.on_output),
        )
        finished = self.callback(_library.OnFinished, self.on_finished)
        self.job.stop = ctypes.pointer(self.stop)
        status = _library.library.gp_execute_runs(
            _library.CATALOG, ctypes.byref(self.job), ctypes.byref(listener), finished
        )
        self.later(setattr, self, "status", status)

    def see_through(self) -> Result:
        thread = threading.Thread(target=self.execute, name="gradpipe")
        try:
            thread.start()
            while self.status is None:
                with contextlib.suppress(queue.Empty):  # a signal that another thread took is seen only on waking
                    self.events.get(timeout=0.1)()
        finally:
            self.stop.value = 1
            if thread.is_alive():
                thread.join()
            self.console.end_line()
        deliver(self.status, self.errors)
        return self.result


def _raise(error: Exception) -> None:
    raise error


def _input_arrays(inputs: Mapping[str, Any], prefix: str = "") -> dict[str, NDArray[Any]]:
    arrays: dict[str, NDArray[Any]] = {}
    for name, value in inputs.items():
        if isinstance(value, Mapping):
            arrays |= _input_arrays(value, f"{prefix}{name}.")
        else:
            is_half = getattr(value, "dtype", None) == np.float16  # as a file's would be, it is widened
            arrays[f"{prefix}{name}"] = _numpy.from_any(
                f"{prefix}{name}", value.astype("float32") if is_half else value
            )
    return arrays


def run(
    recipe: _recipe.Recipe,
    params: Mapping[str, Any] | None = None,
    inputs: Mapping[str, Any] | None = None,
    *,
    device: str = "auto",
    precision: DTypeLike = "float32",
    seed: int | None = None,
    directory: str | os.PathLike[str] | None = None,
    force: bool = False,
    resume: bool = False,
    checkpoint_every: float | None = None,
    threads: int | None = None,
    unordered: bool = False,
    plugins: Iterable[str | os.PathLike[str]] = (),
    quiet: bool = False,
) -> Result:
    """Runs a recipe, as `gradpipe run` does. Ctrl-C stops it.

    Arguments:
        recipe: a shipped recipe's name, a path, or a dict.
        params: values by name: numbers, texts, paths, slices and lists.
        inputs: arrays that stand for the recipe's inputs, or as "name.field" for an input's fields.
        seed: in place of the recipe's own.
        directory: gets result.h5, the report, the outputs' files and checkpoints. Without it nothing is written.
        quiet: show neither notes nor progress.

    The others are the command's options. Its status 2 raises RecipeError, and 1 RunError.
    """
    subject, text = _recipe.subject_and_text(recipe)
    arrays = _input_arrays(inputs or {})
    job = _library.Job(_library.RUN, encode(subject), encode(directory), text_list(_recipe.assignments(params)))
    job.recipe_text, job.plugins, job.in_memory = encode(text), text_list(plugins), directory is None
    job.device, job.precision, job.seed = encode(device), encode(dtype_name("precision", precision)), encode(seed)
    job.threads, job.checkpoint_every = encode(threads), encode(checkpoint_every)
    job.force, job.resume, job.unordered = force, resume, unordered
    if arrays:
        job.inputs = _library.array_list(
            [_library.describe_array(name, x.dtype.name, x.shape, _numpy.address(x)) for name, x in arrays.items()]
        )
    try:
        with _forks.job():
            return _Job(job, arrays, quiet).see_through()
    except RecipeError as error:
        raise _recipe.explain_arrays(error, params) from None
