"""Shows a run's notes and progress on the standard error stream."""

import math
import sys
import time

from gradpipe._library import Progress, decode


def progress_line(now: Progress) -> str:
    units = decode(now.units) if now.units else "steps"
    loss = "" if now.units or math.isnan(now.loss) else f", loss {now.loss:.6g}"
    return f"{decode(now.stage)}: {now.step}/{now.steps} {units}{loss}, {now.seconds:.1f} s"


class Console:
    """A terminal or a notebook has one line redrawn. A log gets a plain line every few seconds."""

    def __init__(self) -> None:
        self._redraws = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._shown = 0  # characters of the unfinished line
        self._due = time.monotonic() + (0 if self._redraws else 5)

    def _write(self, text: str, end: str) -> None:
        print(("\r" if self._shown else "") + text.ljust(self._shown), end=end, file=sys.stderr, flush=True)
        self._shown = 0 if end else len(text)

    def say(self, text: str) -> None:
        self._write(text, "\n")

    def advance(self, line: str) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + (0.1 if self._redraws else 5)
            self._write(line, "" if self._redraws else "\n")

    def end_line(self) -> None:
        if self._shown:
            print(file=sys.stderr)
        self._shown = 0
