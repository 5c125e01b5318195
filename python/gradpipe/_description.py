"""What the library says of its ops and of a recipe's blocks, as signatures and help."""

import inspect
import json
import keyword
import textwrap
from collections.abc import Iterable
from ctypes import byref
from typing import Any

from gradpipe._forks import call
from gradpipe._library import (
    CATALOG,
    DESCRIBE_FUNCTIONS,
    Job,
    Listener,
    OnMessage,
    OnPrint,
    array_list,
    encode,
    library,
    text_list,
)
from gradpipe._messages import Messages, deliver, tidy

Description = dict[str, Any]  # docs/embedding.md has its keys
Parameter = inspect.Parameter


def describe(
    recipe: str | None = None, text: str | None = None, assignments: Iterable[str] = (), plugins: Iterable[str] = ()
) -> tuple[dict[str, Description], str | None]:
    """The recipe's blocks, or without one all that is shipped; and its text, unless it is shipped."""
    printed: list[bytes] = []
    messages: Messages = []
    listener = Listener(
        print=OnPrint(lambda _, text: printed.append(text)),
        message=OnMessage(lambda _, severity, text: messages.append((severity, tidy(text)))),
    )
    job = Job(DESCRIBE_FUNCTIONS, encode(recipe), recipe_text=encode(text), inputs=array_list([]))
    job.assignments, job.plugins = text_list(assignments), text_list(plugins)
    deliver(call(library.gp_execute_runs, CATALOG, byref(job), byref(listener), None), messages)
    described = json.loads(b"".join(printed))
    return {each["name"]: each for each in described["functions"]}, described["text"]


def positional_names(description: Description) -> tuple[str, ...]:
    names = []
    for argument in description["arguments"] or []:
        if not argument["by_position"] or argument["kind"] == "numbered tensors":
            break
        names.append(argument["name"])
    return tuple(names)


def _default(argument: Description) -> Any:
    """Ellipsis for one that is an expression."""
    if argument["required"]:
        return Parameter.empty
    try:
        return json.loads(argument["default"] or "null")
    except ValueError:
        return argument["default"].strip("'") if argument["default"].strip("'").isidentifier() else ...


def signature(description: Description) -> inspect.Signature:
    arguments = description["arguments"]
    if arguments is None or any(keyword.iskeyword(argument["name"]) for argument in arguments):
        return inspect.Signature(
            [Parameter("args", Parameter.VAR_POSITIONAL), Parameter("kwargs", Parameter.VAR_KEYWORD)]
        )
    by_position = positional_names(description)
    parameters: list[Parameter] = []
    for argument in arguments:
        name, default = argument["name"], _default(argument)
        if argument["kind"] == "numbered tensors":
            continue
        follows_optional = any(each.default is not Parameter.empty for each in parameters)
        if name not in by_position:
            parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default))
        else:
            default = ... if default is Parameter.empty and follows_optional else default
            parameters.append(Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default))
    if any(argument["kind"] == "numbered tensors" for argument in arguments):
        parameters.insert(len(by_position), Parameter("tensors", Parameter.VAR_POSITIONAL))
        parameters.append(Parameter("numbered", Parameter.VAR_KEYWORD))
    return inspect.Signature(parameters)


def _section(title: str, entries: Iterable[str]) -> str:
    lines = [textwrap.fill(entry, 100, initial_indent=" " * 4, subsequent_indent=" " * 8) for entry in entries]
    return "\n".join([f"{title}:", *lines]) if lines else ""


def _argument_help(argument: Description) -> str:
    name = argument["name"] + ("_0, ..." if argument["kind"] == "numbered tensors" else "")
    kind = "" if argument["kind"] == "any" else f" ({argument['kind']})"
    return f"{name}{kind}: {argument['help']}".rstrip(": ")


def help_text(description: Description) -> str:
    parts = [
        f"{description['name']}{signature(description)}",
        textwrap.fill(description["help"], 100),
        _section("Arguments", map(_argument_help, description["arguments"] or [])),
        _section("Results", (f"{name}: {text}" for name, text in (description["outputs"] or {}).items())),
        _section("In a recipe", filter(None, [description["example"]])),
    ]
    return "\n\n".join(filter(None, parts))
