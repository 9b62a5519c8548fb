"""Genotype import and quality control, kinship and ancestry."""

from dataclasses import dataclass
from pathlib import Path

from oculomics.errors import BadInputError
from oculomics.genetics import plink2
from oculomics.genetics.options import Components, VariantQc
from oculomics.programs import PLINK2
from oculomics.release.manifest import Fileset, read_release
from oculomics.runtime.artifacts import Folder, In, ModelOut, Out, Record, Table
from oculomics.runtime.step import Size, Source, step
from oculomics.storage import Location, locate


def fileset(folder: Folder) -> Path:
    """The prefix of the plink2 files in a step's output."""
    return folder.path / "genotypes"


def as_source(files: Fileset, folder: Location | Path) -> plink2.Source:
    """A release's fileset, as plink2 is pointed at it."""
    paths = {role: (locate(folder) / name).fetch() for role, name in files.files().items()}
    return plink2.Source(files.format, allele_order=files.allele_order, **paths)


@dataclass
class GenotypeFiles(Source):
    """The release's files for one chromosome."""

    chromosome: int

    def source(self) -> plink2.Source:
        """Where plink2 finds them."""
        release = read_release(self.run.release_file)
        return as_source(release.fileset(self.chromosome), release.root)

    def fingerprint(self) -> object:
        """Their content, and how they are to be read."""
        release = read_release(self.run.release_file)
        files = release.fileset(self.chromosome)
        digests = self.run.workspace.digests.of_files(
            [release.root / n for n in files.files().values()]
        )
        return [files.format, files.allele_order, digests]


@step(image="genetics", size=Size.LARGE, programs=(PLINK2,))
def import_genotypes(
    files: GenotypeFiles,
    roster: In[Table],
    genotypes: Out[Folder],
    calls: Out[Table],
    independent: ModelOut[Record],
    *,
    chromosome: int,
    qc: VariantQc,
) -> None:
    """Convert one chromosome, keeping the release's people and the variants that pass QC."""
    from oculomics.genetics.qc import import_chromosome

    people = roster.read()["participant_id"]
    imported = import_chromosome(files.source(), chromosome, people, qc, fileset(genotypes))
    calls.write(imported.calls)
    independent.write(imported.independent)


@step(image="genetics", size=Size.LARGE)
def check_samples(
    genotypes: dict[str, In[Folder]],
    calls: dict[str, In[Table]],
    independent: dict[str, In[Record]],
    call_rates: Out[Table],
    panel: Out[Folder],
    *,
    min_call_rate: float,
) -> None:
    """Find each person's call rate, and gather independent variants for those who pass."""
    from oculomics.genetics import qc

    rates = qc.call_rates([table.read() for table in calls.values()]).rename("call_rate")
    passing = rates[rates >= min_call_rate].reset_index()["participant_id"]
    if len(passing) < 2:
        raise BadInputError(
            f"{len(rates):,} people are on every chromosome, and {len(passing)} of them pass "
            "`genetics.min_call_rate`. Check that the genotype files belong together."
        )
    chromosomes = [(fileset(genotypes[name]), independent[name].read()) for name in genotypes]
    qc.write_panel(chromosomes, passing, fileset(panel))
    call_rates.write(rates.reset_index())


@step(image="genetics", size=Size.LARGE, programs=(PLINK2,))
def infer_kinship(panel: In[Folder], supplied: In[Record], kinship: Out[Table]) -> None:
    """Find close relatives from their genotypes, unless the release lists them."""
    import pandas as pd

    from oculomics.cohort.split import kinship_threshold
    from oculomics.genetics import ancestry
    from oculomics.genetics.genotypes import Genotypes

    if supplied.read():
        kinship.write(pd.DataFrame(columns=["participant_id", "relative_id", "kinship"]))
        return
    threshold = kinship_threshold(Genotypes.open(fileset(panel)).n_variants)
    kinship.write(ancestry.infer_kinship(fileset(panel), threshold, kinship.path.parent))


@step(image="genetics", size=Size.LARGE, programs=(PLINK2,))
def compute_components(
    panel: In[Folder],
    split: In[Table],
    loadings: ModelOut[Table],
    components: Out[Table],
    *,
    options: Components,
    seed: int,
) -> None:
    """Fit principal components on unrelated development people, and project everyone."""
    from oculomics.cohort.split import reference_people
    from oculomics.genetics import ancestry

    people = split.read()
    reference = reference_people(people, options.people, seed)
    fitted = ancestry.fit_components(fileset(panel), reference, options.count, loadings.path.parent)
    loadings.write(fitted)
    components.write(ancestry.project(fileset(panel), people["participant_id"], fitted))
