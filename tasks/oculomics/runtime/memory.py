"""The most memory that a step held at once."""

import re
import resource
from contextlib import suppress
from pathlib import Path


class PeakMemory:
    """Measures from when it is made. Only Linux can start afresh, so elsewhere it gives None."""

    def __init__(self) -> None:
        self._children = _largest_child_kb()
        self._is_reset = False
        with suppress(OSError):
            self._is_reset = bool(Path("/proc/self/clear_refs").write_text("5"))

    def bytes(self) -> int | None:
        """This process's peak, plus that of a program it ran if that was the largest so far."""
        if not self._is_reset:
            return None
        (own,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        child = _largest_child_kb()
        return 1024 * (int(own) + child * (child > self._children))


def _largest_child_kb() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
