"""Running plink2, and pointing it at each genotype format."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from oculomics.errors import BadInputError, RunError
from oculomics.programs import MEMORY_VARIABLE, PLINK2

# From plink2's PglErr: failures of the machine rather than of the input.
OUT_OF_MEMORY, WRITE_FAILED = 2, 5
LEAST_MEMORY_MB = 640
SUFFIXES = ".pgen", ".bed", ".bgen", ".vcf.gz", ".vcf.bgz", ".vcf"
NOTHING_LEFT = "No variants remaining", "No variants loaded", "excluded by --chr", "All variants"


@dataclass(frozen=True)
class Source:
    """A user's genotype file."""

    format: str
    path: Path
    variants: Path | None = None
    sample: Path | None = None
    info: Path | None = None
    allele_order: str = "ref-first"

    @classmethod
    def at(cls, path: Path) -> Self:
        """A file, or the first with a prefix, and the companions that share its name."""
        named = [path] if path.name.endswith(SUFFIXES) else [Path(f"{path}{s}") for s in SUFFIXES]
        if not (found := next(filter(Path.is_file, named), None)):
            raise BadInputError(f"{path} is no file or prefix of genotypes: {', '.join(SUFFIXES)}.")
        source = cls._beside(found)
        if absent := [file.name for file in source.files() if not file.is_file()]:
            raise BadInputError(f"{found.name} needs {' and '.join(absent)} beside it.")
        return source

    @classmethod
    def _beside(cls, path: Path) -> Self:
        pvar, zipped, sample = (path.with_suffix(end) for end in (".pvar", ".pvar.zst", ".sample"))
        match path.suffix:
            case ".bed":
                return cls("bed", path, path.with_suffix(".bim"), path.with_suffix(".fam"))
            case ".pgen":
                variants = zipped if zipped.exists() and not pvar.exists() else pvar
                return cls("pgen", path, variants, path.with_suffix(".psam"))
            case ".bgen":
                return cls("bgen", path, sample=sample if sample.exists() else None)
        return cls("vcf", path)

    def files(self) -> list[Path]:
        """It and its companions."""
        return [file for file in (self.path, self.variants, self.sample, self.info) if file]

    def flags(self) -> list[object]:
        """The arguments that load it."""
        sample = ["--sample", self.sample] if self.sample else []
        by_format: dict[str, list[object]] = {
            "bed": ["--bed", self.path, "--bim", self.variants, "--fam", self.sample],
            "pgen": ["--pgen", self.path, "--pvar", self.variants, "--psam", self.sample],
            "bgen": ["--bgen", self.path, self.allele_order, *sample],
            "vcf": ["--vcf", self.path, "dosage=DS", "--vcf-half-call", "missing"],
        }
        return [*by_format[self.format], "--allow-extra-chr"]


@contextmanager
def scratch(parent: Path | None) -> Iterator[Path]:
    """A folder for plink2's working files, which can be as large as the genotypes."""
    with TemporaryDirectory(dir=parent) as folder:
        yield Path(folder)


def plink2(
    *arguments: object, out: Path, doing: str, environment: dict[str, str] | None = None
) -> None:
    """Run plink2. Its log can name people, so a failure keeps it out of the message."""
    command = [str(part) for part in (PLINK2.require(), *arguments, "--seed", 1, "--out", out)]
    # In a container it would plan for all of the host's cores, and half of its memory.
    if "--threads" not in command and (cores := os.environ.get("OMP_NUM_THREADS")):
        command += ["--threads", cores]
    if memory_mb := os.environ.get(MEMORY_VARIABLE):
        command += ["--memory", str(max(int(memory_mb) * 3 // 4, LEAST_MEMORY_MB))]
    env = os.environ | (environment or {})
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", env=env)
    if done.returncode == 0:
        return
    if done.returncode in (OUT_OF_MEMORY, WRITE_FAILED) or done.returncode < 0:
        raise RunError(f"plink2 ran out of memory or disk, or was killed, while {doing}.")
    if any(phrase in done.stderr for phrase in NOTHING_LEFT):
        cause = "no variants were left. Loosen `genetics.variants`, or drop the chromosome."
    elif "does not contain sample IDs" in done.stderr:
        cause = "the file has no sample ids. Put its .sample file beside it."
    else:
        cause = "it refused the input. Check that the files are whole and belong together."
    raise BadInputError(f"plink2 stopped while {doing}: {cause}", details=done.stdout + done.stderr)


def autosomes_in(source: Source) -> list[int]:
    """The autosomes that a file has variants on."""
    flags: Sequence[object] = source.flags()
    if source.format != "bgen":
        flags = ["--pvar", source.variants or source.path, "--allow-extra-chr"]
    with scratch(None) as folder:
        out = folder / "variants"
        plink2(*flags, "--make-just-pvar", "cols=", out=out, doing=f"listing {source.path.name}")
        with out.with_suffix(".pvar").open() as lines:
            names = {line.partition("\t")[0] for line in lines}
    return [chromosome for chromosome in range(1, 23) if str(chromosome) in names]
