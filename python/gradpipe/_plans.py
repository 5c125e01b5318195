"""Plans each call once: for its expression, its arrays' types and the values of those that planning reads."""

import itertools
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from numpy.typing import NDArray

from gradpipe import _numpy
from gradpipe._library import Fetch, Signature, array_list, describe_array, encode, text_list
from gradpipe._messages import RecipeError
from gradpipe._program import Program

MOST_PLANS = 256


@dataclass(frozen=True, eq=False)
class Setting:
    """All that a function's calls share."""

    recipe: str | None = None
    recipe_text: str | None = None
    assignments: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()
    precision: str = "float32"
    seed: int | None = None
    unordered: bool = False
    bound: dict[str, NDArray[Any]] = field(default_factory=dict)  # constant arrays, by their names in the expression


class _Recent:
    """A mapping that forgets what has gone unused for longest. It takes no lock, which a fork could copy held."""

    def __init__(self) -> None:
        self._entries: dict[Any, list[Any]] = {}  # the time of last use, and the value
        self._clock = itertools.count()

    def get(self, key: Any) -> Any:
        entry = self._entries.get(key)
        if entry is None:
            return None
        entry[0] = next(self._clock)
        return entry[1]

    def put(self, key: Any, value: Any) -> None:
        self._entries[key] = [next(self._clock), value]
        while len(entries := self._entries.copy()) > MOST_PLANS:
            self._entries.pop(min(entries.items(), key=lambda item: item[1][0])[0], None)

    def forget(self, owner: str) -> None:
        """The keys that begin with it."""
        for key in self._entries.copy():
            if key[0] == owner:
                self._entries.pop(key, None)


# By a function's key and a call: its program, or the places of the arrays that planning read.
# Then the program is under a longer key.
known = _Recent()


def _create(
    setting: Setting, expression: str, names: list[str], arrays: list[Any], device: str, kind: ModuleType
) -> Program:
    types = kind.types(arrays)
    described = [describe_array(name, *each) for name, each in zip(names, types, strict=True)]
    described += [describe_array(name, x.dtype.name, x.shape, _numpy.address(x)) for name, x in setting.bound.items()]
    dtypes = [dtype for dtype, _ in types] or [x.dtype.name for x in setting.bound.values()]
    fetched: dict[int, NDArray[Any] | None] = {}
    raised: list[BaseException] = []

    def fetch(_: Any, place: int) -> int | None:
        try:
            values = fetched[place] = kind.values(arrays[place])
        except BaseException as error:  # which cannot pass through C
            raised.append(error)
            return None
        return None if values is None else _numpy.address(values)

    signature = Signature(encode(expression), array_list(described), Fetch(fetch), None, encode(device))
    signature.recipe, signature.recipe_text = encode(setting.recipe), encode(setting.recipe_text)
    signature.precision, signature.seed = encode(_numpy.precision_of(dtypes, setting.precision)), encode(setting.seed)
    signature.assignments, signature.plugins = text_list(setting.assignments), text_list(setting.plugins)
    signature.unordered = setting.unordered
    try:
        return Program.create(signature)
    except RecipeError as error:
        shapes = ", ".join(
            f"{name} is {dtype} {list(shape)}" for name, (dtype, shape) in zip(names, types, strict=True)
        )
        unknown = [f"{names[place]}=..." for place, values in fetched.items() if values is None]
        hint = f"\ntorch.compile cannot see them: call .bind({', '.join(unknown)}) beforehand" if unknown else ""
        raise raised[0] if raised else RecipeError(f"{error}{hint}" + (f"\nwhere {shapes}" if shapes else "")) from None


def program_for(
    owner: str, setting: Setting, expression: str, names: list[str], arrays: list[Any], device: str, kind: ModuleType
) -> Program:
    """`kind` is the module for the arrays, which it has prepared."""
    key = owner, kind, expression, device, tuple(names), kind.types(arrays)
    found = known.get(key)
    if isinstance(found, tuple):
        found = known.get((*key, found, *(kind.fingerprint(arrays[place]) for place in found)))
    if isinstance(found, Program):
        return found
    program = _create(setting, expression, names, arrays, device, kind)
    read = tuple(place for place, operand in enumerate(program.inputs) if operand.constant)
    known.put(key, read or program)
    if read:
        known.put((*key, read, *(kind.fingerprint(arrays[place]) for place in read)), program)
    return program
