"""Progress on long work: one line that is rewritten on a terminal, and a line every few seconds elsewhere."""

import time
from contextlib import suppress
from typing import IO


class ProgressLine:
    def __init__(self, stream: IO[str], quiet_for: float = 1.0) -> None:
        self.stream, self.live, self.shown = stream, stream.isatty(), False
        self.started = time.monotonic()
        self.due = self.started + quiet_for * (1 if self.live else 3)

    def __call__(self, message: str) -> None:
        if (now := time.monotonic()) >= self.due:
            self.due, self.shown, line = now + (0.2 if self.live else 3), True, f"{now - self.started:.0f} s: {message}"
            self._write(f"\r\x1b[K{line}" if self.live else f"{line}\n")

    def clear(self) -> None:
        if self.live and self.shown:
            self._write("\r\x1b[K")

    def _write(self, text: str) -> None:
        with suppress(OSError):  # A job must not die because nobody can see its progress.
            self.stream.write(text)
            self.stream.flush()
