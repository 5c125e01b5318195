"""What a run gives back."""

import html
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Series = dict[str, NDArray[Any]]


@dataclass
class Result:
    """In a notebook it shows the report. Where the params make several runs, each key starts with the run's name."""

    outputs: Mapping[str, NDArray[Any]]  # a record's fields are "name/field"
    history: dict[str, Series] = field(default_factory=dict)  # by stage: "step", "loss", and what it logs
    reports: list[str] = field(default_factory=list)  # HTML, a page for each run

    def __repr__(self) -> str:
        return f"<gradpipe result with outputs {', '.join(self.outputs)}>"

    def _repr_html_(self) -> str:
        """A frame keeps the page's style from the notebook."""
        frame = '<iframe sandbox srcdoc="{}" style="width: 100%; height: 48em; border: 0"></iframe>'
        return "".join(frame.format(html.escape(report)) for report in self.reports)


def datasets_in(group: Any) -> dict[str, Any]:
    found = {}
    group.visititems(lambda name, item: found.update({name: item} if hasattr(item, "dtype") else {}))
    return found


class StoredOutputs(Mapping[str, NDArray[Any]]):
    """Each is read from result.h5 when it is first asked for, as all may not fit in memory."""

    def __init__(self) -> None:
        self._items: dict[str, Any] = {}

    def open(self, path: Path, prefix: str) -> Any:
        """Returns the file. It stays open, so that a later run in its place changes nothing here."""
        import h5py

        stream = path.open("rb")
        result = h5py.File(stream)
        weakref.finalize(self, _close, result, stream)
        self._items |= {prefix + name: dataset for name, dataset in datasets_in(result["outputs"]).items()}
        return result

    def __getitem__(self, name: str) -> NDArray[Any]:
        if hasattr(self._items[name], "file"):
            self._items[name] = self._items[name][...]
        array: NDArray[Any] = self._items[name]
        return array

    def __contains__(self, name: object) -> bool:
        return name in self._items

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _close(result: Any, stream: Any) -> None:
    result.close()
    stream.close()
