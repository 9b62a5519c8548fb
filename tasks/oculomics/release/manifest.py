"""`release.yaml`: which files make up a release."""

from collections.abc import Collection, Iterable
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from oculomics.documents import MAX_BYTES, Document, Name, read_document
from oculomics.errors import BadInputError
from oculomics.storage import Local, Location, locate, stamps

FILE_NAME = "release.yaml"
Autosome = Annotated[int, Field(ge=1, le=22)]
COMPANIONS = {
    "bed": {"variants": ".bim", "sample": ".fam"},
    "pgen": {"variants": ".pvar", "sample": ".psam"},
}


class Fileset(Document):
    """One genotype file, with the companions that its format implies."""

    format: Literal["bed", "pgen", "bgen", "vcf"]
    """How the file is read."""
    file: str
    """The `.bed`, `.pgen`, `.bgen`, `.vcf` or `.vcf.gz` file."""
    chromosomes: list[Autosome]
    """The autosomes to take from it."""
    variants: str | None = None
    """The `.bim` or `.pvar`, if it is not named as the file is."""
    sample: str | None = None
    """Likewise the `.fam` or `.psam`. For BGEN, the `.sample`, without which its own ids count."""
    info: str | None = None
    """UK Biobank's `.mfi.txt`. Without one, imputation quality is computed from the dosages."""
    allele_order: Literal["ref-first", "ref-last"] = "ref-first"
    """Which of a BGEN file's alleles is the reference. It names variants and moves no score."""

    def files(self) -> dict[str, str]:
        """The main file as `path`, and those of `variants`, `sample` and `info` that it has."""
        implied = {
            name: str(Path(self.file).with_suffix(suffix))
            for name, suffix in COMPANIONS.get(self.format, {}).items()
        }
        named = self.model_dump(include={"variants", "sample", "info"}, exclude_none=True)
        return {"path": self.file} | implied | named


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
    censoring_date: date | None = None
    """The last day on which the records of diagnoses are complete. Follow-up ends there."""
    folder: str = "."
    """Where the data lie: a path, which may be relative to this file, or `s3://bucket/prefix`."""
    tables: list[str] = Field(min_length=1)
    """Tables of participants, joined on their id."""
    dictionary: list[str] = Field(default=[])
    """UK Biobank's `field.tsv` and tables of codings, which override the shipped ones."""
    image_table: str | None = None
    """A generic cohort's list of images."""
    image_folders: list[str] = Field(default=[])
    """Folders to search for files named as UK Biobank names its images."""
    automorph: str | None = None
    """AutoMorph's `Results` folder, whose grades and vessels replace the built-in ones."""
    genotypes: list[Fileset] = Field(default=[])
    """One fileset, or one per chromosome."""
    kinship: str | None = None
    """Pairs of relatives, with columns `ID1 ID2 Kinship`. Without it, plink2 infers them."""
    withdrawals: list[str] = Field(default=[])
    """Lists of withdrawn people, one id per line."""

    def fileset(self, chromosome: int) -> Fileset:
        """The one fileset that holds a chromosome, once validation has seen that there is one."""
        (found,) = (fileset for fileset in self.genotypes if chromosome in fileset.chromosomes)
        return found

    @property
    def root(self) -> Location:
        """The folder."""
        return locate(self.folder)

    def fetch(self, name: str) -> Path:
        """One of its files, on this machine."""
        return (self.root / name).fetch()

    def table_files(self) -> list[str]:
        """Every file that the canonical tables are read from."""
        names = [*self.tables, *self.dictionary, self.image_table, self.kinship, *self.withdrawals]
        return list(filter(None, names))

    def genotype_files(self, chromosomes: Collection[int]) -> list[dict[str, str]]:
        """The files of each fileset that holds one of these chromosomes."""
        return [each.files() for each in self.genotypes if {*each.chromosomes} & {*chromosomes}]

    def sample_files(self, chromosomes: Collection[int]) -> list[str]:
        """Those filesets' lists of samples."""
        return [files["sample"] for files in self.genotype_files(chromosomes) if "sample" in files]

    def parts(self, chromosomes: Collection[int]) -> list[str]:
        """The files and folders that it names for a study of these chromosomes."""
        genotypes = [name for files in self.genotype_files(chromosomes) for name in files.values()]
        return [*self.table_files(), *genotypes, *self.image_folders]

    def missing_files(self, chromosomes: Collection[int]) -> list[str]:
        """Those of them that are not there."""
        return [name for name in self.parts(chromosomes) if not (self.root / name).exists()]

    def holds(self, names: Iterable[str]) -> list[bool]:
        """Whether each of many files is there."""
        return [stamp is not None for stamp in stamps(list(map(self.root.__truediv__, names)))]


def read_release(file: Location | Path) -> Release:
    """Read `release.yaml`, with its folder made absolute."""
    file = locate(file)
    # Before fetching, which would copy everything under a prefix.
    if not (stamp := file.stamp()) or stamp.size > MAX_BYTES:
        fault = f"over the limit of {MAX_BYTES:,} bytes for a YAML file" if stamp else "not a file"
        raise BadInputError(f"{file} is {fault}. `oculomics init FOLDER` writes {FILE_NAME}.")
    release = read_document(file.fetch(), Release, file)
    root = locate(release.folder, file.parent)
    folder = root.path.resolve() if isinstance(root, Local) else root
    return release.model_copy(update={"folder": str(folder)})
