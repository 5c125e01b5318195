"""Turns the library's statuses and messages into exceptions, warnings and log records."""

import logging
import re
import sys
import threading
import warnings
from ctypes import addressof

from gradpipe._library import DONE, ERROR, MISTAKE, NOTE, Listener, OnMessage, decode


class RecipeError(ValueError):
    """A mistake in a recipe, a call or the data: the command's status 2."""


class RunError(RuntimeError):
    """A failure while running: the command's status 1."""


class RecipeWarning(UserWarning):
    """What the command would warn of."""


Messages = list[tuple[int, str]]  # each with its severity


def warn(text: str) -> None:
    """At the line that called into the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(text, RecipeWarning, stacklevel=level)


def deliver(status: int, messages: Messages) -> None:
    """What follows the first error explains it."""
    first_error = next((i for i, (severity, _) in enumerate(messages) if severity == ERROR), len(messages))
    for severity, text in messages[:first_error]:
        if severity == NOTE:
            logging.getLogger("gradpipe").info("%s", text)
        else:
            warn(text)
    if status != DONE:
        raise (RecipeError if status == MISTAKE else RunError)("\n".join(text for _, text in messages[first_error:]))


class _Heard(threading.local):
    def __init__(self) -> None:
        self.messages: Messages = []


_heard = _Heard()
_listener = Listener(message=OnMessage(lambda _, severity, text: _heard.messages.append((severity, tidy(text)))))
LISTENER = addressof(_listener)


_IN_PYTHON = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"^--set:\d+:\d+", "params"),
        (r"--set (\S+)=\.\.\.", r"params={'\1': ...}"),
        (r"(?<=another directory) with -o\b", ""),
        (r"(?<!\S)--(force|resume)(?![\w/-])", r"\1=True"),
        (r"(?<!\S)--checkpoint-every(?= must)", "checkpoint_every"),
        (r"(?<!\S)--(device|precision|seed|threads)(?= must)", r"\1"),
        (r"(?m)^(.{600}).{100,}(.{200})", r"\1 ... \2"),  # a line that quotes a long value
    ]
]


def tidy(message: bytes) -> str:
    """With Python's arguments in place of the command's options."""
    text = decode(message).removeprefix("gradpipe: ").rstrip("\n")
    for pattern, replacement in _IN_PYTHON:
        text = pattern.sub(replacement, text)
    return text


def check(status: int) -> None:
    """Of a call that was given LISTENER."""
    if status != DONE or _heard.messages:
        messages, _heard.messages = _heard.messages, []
        deliver(status, messages)
