"""Running plink2, and pointing it at each genotype format."""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from oculomics.errors import BadInputError, RunError
from oculomics.programs import PLINK2

# From plink2's PglErr: failures of the machine rather than of the input.
OUT_OF_MEMORY, WRITE_FAILED = 2, 5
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


def plink2(*arguments: object, out: Path, doing: str) -> None:
    """Run plink2. Its log can name people, so a failure keeps it out of the message."""
    command = [str(part) for part in (PLINK2.require(), *arguments, "--seed", 1, "--out", out)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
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
