import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser() / "oculomics-platform"
FOLDER_VARIABLE = "OCULOMICS_PLATFORM"
ADDRESS = "10.244.0.1"
"""The node's, on a bridge inside the private network namespace."""


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == status, f"{command}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done.stdout or done.stderr * bool(status)


def start(folder, *command, **options):
    """A server, whose log is in the folder."""
    with (folder / f"{Path(command[0]).name}.log").open("a") as log:
        return subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options)


def until(check, what, seconds=300, every=1):
    """The first true answer. A check that fails, or cannot connect, is made again."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(AssertionError, OSError):
            if answer := check():
                return answer
        time.sleep(every)
    answer = check()
    assert answer, f"Gave up waiting for {what}"
    return answer
