"""What a study's GWAS and LDpred rest on: the choice of variants, their LD, and outside files."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from oculomics.errors import BadInputError
from oculomics.genetics import plink2
from oculomics.genetics.options import LdReference
from oculomics.programs import PLINK2
from oculomics.runtime.artifacts import Folder, In, ModelOut, Out, Record, Table
from oculomics.runtime.step import Size, Source, step
from oculomics.studies.intake.steps.genotypes import fileset

if TYPE_CHECKING:
    import pandas as pd

    from oculomics.genetics.genotypes import Genotypes


@dataclass
class StudyFiles(Source):
    """Files that the study file names, relative to itself."""

    names: tuple[str, ...]
    are_genotypes: bool = False

    def paths(self) -> list[Path]:
        """Where they are."""
        return [self.run.study_file.parent / Path(name).expanduser() for name in self.names]

    def fingerprint(self) -> object:
        """Their content, with that of any genotype file's companions."""
        files = self.paths()
        if self.are_genotypes:
            files = [file for path in files for file in plink2.Source.at(path).files()]
        if absent := [str(file) for file in files if not file.is_file()]:
            raise BadInputError(f"The study file names {', '.join(absent)}, which is not a file.")
        return self.run.workspace.digests.of_files(files)


def selected(
    genotypes: Folder, selection: Folder, people: "pd.Series | None" = None
) -> "Genotypes":
    """The variants of one chromosome that `select_variants` chose."""
    import numpy as np

    from oculomics.genetics.genotypes import Genotypes

    whole = Genotypes.open(fileset(genotypes), people)
    return whole[np.load(selection.path / f"{whole.chromosome}.npy")]


@step(image="genetics", size=Size.LARGE, programs=(PLINK2,))
def select_variants(
    genotypes: dict[str, In[Folder]],
    split: In[Table],
    variant_list: StudyFiles,
    panel_files: StudyFiles,
    selection: ModelOut[Folder],
    panel: Out[Folder],
    notes: ModelOut[Record],
) -> None:
    """Keep the variants that are on the study's list and in its LD panel, if it has either."""
    import numpy as np

    from oculomics.analyses.references import match_panel, restricted
    from oculomics.cohort.split import development_people
    from oculomics.genetics.genotypes import Genotypes, write_pgen

    people = development_people(split.read())
    views = [Genotypes.open(fileset(folder), people) for folder in genotypes.values()]
    views, warnings = restricted(views, next(iter(variant_list.paths()), None)), []
    if panel_files.names:
        with plink2.scratch(panel.path.parent) as scratch:
            pairs, account = match_panel(views, panel_files.paths(), scratch)
            for _, theirs, signs in pairs:
                write_pgen([theirs], panel.path / str(theirs.chromosome))
                np.save(panel.path / str(theirs.chromosome), signs)
        views, warnings = [ours for ours, _, _ in pairs], [account]
    if emptied := sorted({*map(int, genotypes)} - {view.chromosome for view in views}):
        raise BadInputError(
            f"The variant list and the LD panel leave nothing on chromosomes {emptied}. Remove "
            "them from `genetics.chromosomes`."
        )
    for view in views:
        np.save(selection.path / str(view.chromosome), view.variants.index.to_numpy())
    notes.write({"warnings": warnings})


@step(image="genetics", size=Size.LARGE)
def compute_ld(
    genotypes: In[Folder],
    selection: In[Folder],
    panel: In[Folder],
    split: In[Table],
    components: In[Table],
    ld: ModelOut[Folder],
    *,
    options: LdReference,
    seed: int,
) -> None:
    """Correlate one chromosome's nearby variants, in unrelated development people or a panel."""
    import numpy as np

    from oculomics.cohort.split import reference_people
    from oculomics.genetics import ld as banded
    from oculomics.genetics.genotypes import Genotypes

    people = reference_people(split.read(), options.people, seed)
    own = selected(genotypes, selection, people)
    if options.panel:
        prefix = panel.path / str(own.chromosome)
        banded.compute_ld(Genotypes.open(prefix), options, ld.path, signs=np.load(f"{prefix}.npy"))
    else:
        covariates = components.read().set_index("participant_id").loc[people].to_numpy()
        banded.compute_ld(own, options, ld.path, covariates)
