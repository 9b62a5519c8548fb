"""`release.yaml`: which files make up a release."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from oculomics.documents import Document, Name, read_document
from oculomics.errors import BadInputError

Autosome = Annotated[int, Field(ge=1, le=22)]


class Fileset(Document):
    """One genotype file, with the companions that its format implies."""

    format: Literal["bed", "pgen", "bgen", "vcf"]
    """A `.bed` needs its `.bim` and `.fam` beside it, and a `.pgen` its `.pvar` and `.psam`."""
    file: str
    """The `.bed`, `.pgen`, `.bgen`, `.vcf` or `.vcf.gz` file."""
    chromosomes: list[Autosome]
    """The autosomes to take from it."""
    sample: str | None = None
    """A BGEN file's `.sample`. Without one, the ids inside the BGEN file are used."""
    allele_order: Literal["ref-first", "ref-last"] = "ref-first"
    """Which of a BGEN file's alleles is the reference. It names variants and moves no score."""

    def files(self, folder: Path) -> list[Path]:
        """The main file, then its companions."""
        main = folder / self.file
        suffixes = {"bed": (".bim", ".fam"), "pgen": (".pvar", ".psam")}.get(self.format, ())
        sample = [folder / self.sample] if self.sample else []
        return [main, *map(main.with_suffix, suffixes), *sample]


class Release(Document):
    """One delivery of a cohort's data. Its files are named relative to `folder`."""

    release_id: Name
    """Results are published under this id. Publishing an id again replaces its rows."""
    cohort: Name
    """Releases with the same cohort name share one split ledger."""
    shape: Literal["ukb", "generic"]
    """UK Biobank's own files, or `participants.csv` and `images.csv`."""
    simulated: bool = False
    """Marks every result as made up."""
    folder: Path = Path()
    """Where the data lie, relative to this file."""
    tables: list[str] = Field(min_length=1)
    """Tables of participants, joined on their id."""
    image_table: str | None = None
    """A generic cohort's list of images."""
    image_folders: list[str] = Field(default=[])
    """Folders to search for files named as UK Biobank names its images."""
    genotypes: list[Fileset] = Field(default=[])
    """One fileset, or one per chromosome."""
    kinship: str | None = None
    """Pairs of relatives, with columns `ID1 ID2 Kinship`. Without it, plink2 infers them."""
    withdrawals: list[str] = Field(default=[])
    """Lists of withdrawn people, one id per line."""

    def fileset(self, chromosome: int) -> Fileset:
        """The one fileset that holds a chromosome."""
        found = [fileset for fileset in self.genotypes if chromosome in fileset.chromosomes]
        if len(found) != 1:
            raise BadInputError(
                f"The study uses chromosome {chromosome}, and release.yaml lists {len(found)} "
                "genotype files for it. List exactly one, or drop the chromosome from the study."
            )
        return found[0]

    def table_files(self) -> list[Path]:
        """Every file that the canonical tables are read from."""
        names = [*self.tables, self.image_table, self.kinship, *self.withdrawals]
        return [self.folder / name for name in names if name]

    def require_files(self, chromosomes: list[int]) -> None:
        """Refuse the release if anything that a study would read is absent."""
        genotypes = [path for c in chromosomes for path in self.fileset(c).files(self.folder)]
        folders = [self.folder / name for name in self.image_folders]
        wanted = dict.fromkeys([*self.table_files(), *genotypes, *folders])
        if missing := [f"  {path}" for path in wanted if not path.exists()]:
            remedy = "Restore them, or run `oculomics init` again to describe what is there."
            raise BadInputError("\n".join(["The release's files are missing:", *missing, remedy]))


def read_release(path: Path) -> Release:
    """Read `release.yaml`, with its folder made absolute."""
    release = read_document(path, Release)
    return release.model_copy(update={"folder": (path.parent / release.folder).resolve()})
