"""Running whole commands under a clock."""

import os
import subprocess
import sys
import time
from pathlib import Path

OCULOMICS = sys.executable, "-m", "oculomics"


def measure(folder: Path, *command: object, **environment: str) -> tuple[float, float]:
    """Run a command in a folder, and return its wall seconds and peak memory in GB."""
    started = time.perf_counter()
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            stdout=log,
            stderr=log,
            env=os.environ | environment,
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise ChildProcessError((folder / "log").read_text()[-3000:])
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started, usage.ru_maxrss * unit / 1e9
