"""The outside programs that the platform runs, and how to get them."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from oculomics.errors import SetupError

MEMORY_VARIABLE = "OCULOMICS_MEMORY_MB"


@dataclass(frozen=True)
class Program:
    """An executable and the packages that provide it."""

    name: str
    executable: str
    apt: str | None
    brew: str | None
    homepage: str
    banner: str
    """How a usable program's `--version` begins."""
    off_path: tuple[str, ...] = ()
    """Patterns, relative to the root folder, for packages that stay off PATH."""

    @property
    def advice(self) -> str:
        """What to tell someone whose machine lacks the program."""
        if not self.apt:
            return f"Install {self.name} from {self.homepage} and put `{self.executable}` on PATH."
        brew = f" or `brew install {self.brew}` (Homebrew)" if self.brew else ""
        return (
            f"Install {self.name}: run `sudo apt-get install {self.apt}` (Debian, Ubuntu){brew}, "
            f"or download it from {self.homepage} and put `{self.executable}` on PATH."
        )

    def locate(self) -> Path | None:
        """The executable on PATH, or else the newest packaged one."""
        if found := shutil.which(self.executable):
            return Path(found)
        packaged = [path for pattern in self.off_path for path in Path("/").glob(pattern)]
        return max(packaged, default=None)

    def require(self) -> Path:
        """The executable, or an error that says how to install it."""
        if found := self.locate():
            return found
        raise SetupError(f"{self.name} is missing. {self.advice}")

    def version(self) -> str:
        """The program's own account of its version, or an error if it is the wrong program."""
        path = self.require()
        answer = subprocess.run([path, "--version"], capture_output=True, text=True, check=False)
        if not answer.stdout.startswith(self.banner):
            raise SetupError(f"{path} is not {self.name}. {self.advice}")
        return answer.stdout.strip()


PLINK2 = Program(
    name="plink2",
    executable="plink2",
    apt="plink2",
    brew=None,  # Homebrew's brewsci/bio/plink2 is PLINK 1.9 under this name.
    homepage="https://www.cog-genomics.org/plink/2.0/",
    banner="PLINK v2",
)
REGENIE = Program(
    name="REGENIE",
    executable="regenie",
    apt=None,
    brew=None,
    homepage="https://rgcgithub.github.io/regenie/install/",
    banner="v",
)
POSTGRES = Program(
    name="Postgres",
    executable="pg_ctl",
    apt="postgresql",
    brew="postgresql@17",
    homepage="https://www.postgresql.org/download/",
    banner="pg_ctl (PostgreSQL)",
    off_path=(
        "usr/lib/postgresql/*/bin/pg_ctl",
        "usr/pgsql-*/bin/pg_ctl",
        "opt/homebrew/opt/postgresql*/bin/pg_ctl",
        "usr/local/opt/postgresql*/bin/pg_ctl",
    ),
)
