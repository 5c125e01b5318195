"""Keeps the library usable across a fork, which copies the locks that other threads hold but not those threads."""

import contextlib
import os
import threading
import weakref
from collections.abc import Iterator
from typing import Any

from gradpipe._library import library
from gradpipe._messages import RunError

_OMP_PAUSE_SOFT = 1

_joining = threading.RLock()
_locks: weakref.WeakSet[Any] = weakref.WeakSet()
_jobs: set[object] = set()
_forked_in_job = False


class _Thread(threading.local):
    """A thread holds its own lock while it is in the library, and the one that forks takes them all."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.taken = contextlib.ExitStack()
        with _joining:
            _locks.add(self.lock)


_thread = _Thread()


def _require_usable() -> None:
    if _forked_in_job:
        raise RunError(
            "this process was forked while gradpipe.run was running, so it cannot use gradpipe; "
            "fork before or after the run, or use the start method 'spawn'"
        )


def call(function: Any, *arguments: Any) -> Any:
    """A fork waits for it."""
    _require_usable()
    with _thread.lock:
        return function(*arguments)


@contextlib.contextmanager
def job() -> Iterator[None]:
    """It may take hours, so a fork does not wait for it."""
    token = object()
    call(_jobs.add, token)
    try:
        yield
    finally:
        _jobs.remove(token)


def _before_fork() -> None:
    _thread.taken.enter_context(_joining)
    for lock in list(_locks):
        _thread.taken.enter_context(lock)
    # With GNU's OpenMP a child would wait for ever for this thread's team. Either kind of pause ends that team, but
    # with LLVM's or Intel's a hard one would also free the runtime under all other threads.
    library.omp_pause_resource_all(_OMP_PAUSE_SOFT)


def _after_fork() -> None:
    _thread.taken.close()


def _in_child() -> None:
    global _forked_in_job
    _forked_in_job = bool(_jobs)
    _after_fork()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
