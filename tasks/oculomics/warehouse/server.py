"""A private Postgres in a folder, which concurrent commands share and the last one stops."""

import fcntl
import os
import pwd
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from psycopg2.extensions import make_dsn

from oculomics.errors import SetupError
from oculomics.programs import POSTGRES

USER, PATIENCE_SECONDS = "oculomics", 600
PORT = 5432
"""Only names the socket file. The server listens on no network address."""


@contextmanager
def private_server(folder: Path) -> Iterator[str]:
    """Yield the server's connection string, creating and starting it if need be."""
    folder.mkdir(exist_ok=True)
    server = _Server(folder / "cluster")
    # Locks die with their process, so a killed command never keeps the next one waiting.
    with (folder / "users.lock").open("w") as users:
        with _exclusively(folder / "control.lock"):
            fcntl.flock(users, fcntl.LOCK_SH)
            socket = server.running_socket() or server.start()
        try:
            yield make_dsn(host=socket, port=PORT, user=USER, dbname="postgres")
        finally:
            with _exclusively(folder / "control.lock"):
                if _is_last(users):
                    server.stop(socket)
                fcntl.flock(users, fcntl.LOCK_UN)


def clear_log(folder: Path) -> None:
    """The server's log quotes any statement that failed, and any row that it refused."""
    with suppress(FileNotFoundError):
        os.truncate(folder / "cluster/log", 0)


@contextmanager
def _exclusively(path: Path) -> Iterator[None]:
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _is_last(users: IO[str]) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


class _Server:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.programs = POSTGRES.require().resolve().parent
        self.owner = _unprivileged_user() if os.geteuid() == 0 else None
        home.mkdir(mode=0o700, exist_ok=True)
        self._hand_over(home)

    def running_socket(self) -> Path | None:
        """A killed command may have left the server starting, recovering, stopping or dead."""
        lock = self.home / "data/postmaster.pid"
        for _ in range(10 * PATIENCE_SECONDS):
            try:
                pid, *_, socket = (lock.read_text().split("\n") + [""] * 5)[:5]
            except FileNotFoundError:
                return None
            ready = [str(self.programs / "pg_isready"), "-q", "-h", socket, "-p", str(PORT)]
            if socket and subprocess.run([*ready, "-U", USER], check=False).returncode == 0:
                return Path(socket)
            try:
                status = Path("/proc", pid or "none", "stat").read_text()
            except OSError:
                return None
            if "(postgres) " not in status or "(postgres) Z" in status:
                # Postgres would take an unreaped process, or a reused id, for a live server.
                lock.unlink(missing_ok=True)
                return None
            time.sleep(0.1)
        raise SetupError(f"The private Postgres is not answering. See {self.home / 'log'}.")

    def start(self) -> Path:
        if not (self.home / "data").exists():
            shutil.rmtree(self.home / "new", ignore_errors=True)
            self._run(
                "initdb", "-D", "{home}/new", "-U", USER, "-A", "trust", "-E", "UTF8", "--no-locale"
            )
            (self.home / "new").rename(self.home / "data")
        # Socket paths end at 107 bytes, which a workspace or TMPDIR may not leave room for.
        socket = Path(tempfile.mkdtemp(prefix="oculomics-", dir="/tmp"))
        self._hand_over(socket)
        settings = f"-c listen_addresses='' -k {socket} -p {PORT} -c max_wal_size=4GB"
        try:
            self._run("pg_ctl", "start", "-D", "{home}/data", "-l", "{home}/log", "-o", settings)
        except SetupError:
            shutil.rmtree(socket)
            raise
        return socket

    def stop(self, socket: Path) -> None:
        if (self.home / "data/postmaster.pid").exists():
            self._run("pg_ctl", "stop", "-D", "{home}/data", "-m", "fast")
        with suppress(OSError):
            socket.rmdir()

    def _run(self, program: str, *arguments: str) -> None:
        """Postgres refuses to run as root, and its stand-in may not be able to reach our folder.

        It gets there through an inherited descriptor, so no folder above has to be opened up.
        """
        descriptor = os.open(self.home, os.O_RDONLY)
        home = f"/proc/self/fd/{descriptor}" if self.owner else str(self.home)
        try:
            done = subprocess.run(
                [self.programs / program, *(part.replace("{home}", home) for part in arguments)],
                cwd="/",
                env={"PATH": os.defpath, "LC_ALL": "C", "PGCTLTIMEOUT": str(PATIENCE_SECONDS)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                check=False,
                pass_fds=[descriptor],
                user=self.owner and self.owner.pw_uid,
                group=self.owner and self.owner.pw_gid,
                extra_groups=[] if self.owner else None,
            )
        finally:
            os.close(descriptor)
        if done.returncode:
            raise SetupError(
                f"The private Postgres failed ({done.stderr.strip()}). See {self.home / 'log'}, "
                "or set OCULOMICS_DATABASE_URL to use another server."
            )

    def _hand_over(self, path: Path) -> None:
        if self.owner:
            os.chown(path, self.owner.pw_uid, self.owner.pw_gid)


def _unprivileged_user() -> pwd.struct_passwd:
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")
