"""Polygenic scores from other people's GWAS, as predictors."""

from oculomics.genetics.options import Ldpred
from oculomics.runtime.artifacts import Folder, In, ModelOut, Out, Record, Table
from oculomics.runtime.step import Size, step
from oculomics.studies.intake.steps.association import StudyFiles, selected
from oculomics.studies.intake.steps.genotypes import fileset


@step(image="genetics", size=Size.LARGE)
def weigh_outside_gwas(
    genotypes: dict[str, In[Folder]],
    selection: In[Folder],
    ld: dict[str, In[Folder]],
    split: In[Table],
    files: StudyFiles,
    weights: ModelOut[Folder],
    notes: ModelOut[Record],
    *,
    n: float | None,
    options: Ldpred,
    seed: int,
) -> None:
    """Turn outside summary statistics into a scoring file, by LDpred's auto model."""
    import numpy as np
    import pandas as pd

    from oculomics.analyses.ldpred import require_convergence
    from oculomics.analyses.outputs import write_scoring_file
    from oculomics.analyses.statistics import align, read_statistics
    from oculomics.cohort.split import development_people
    from oculomics.genetics.banded import BandedLd
    from oculomics.genetics.heritability import estimate_heritability
    from oculomics.genetics.ldpred import fit_ldpred

    people = development_people(split.read())
    views = [selected(folder, selection, people) for folder in genotypes.values()]
    statistics = read_statistics(files.paths(), n=n).alone()
    aligned, account = align(statistics, views, drop_ambiguous=False)
    chromosomes = [(s, BandedLd.load(f.path)) for s, f in zip(aligned, ld.values(), strict=True)]
    prior = estimate_heritability(chromosomes)
    fitted = fit_ldpred(chromosomes, prior.h2, prior.variants, options, seed)
    require_convergence(fitted[0].diverged, statistics.traits)
    effects = np.concatenate([each.weights[0, 0] for each in fitted])
    variants = pd.concat([view.variants for view in views])
    write_scoring_file(variants, effects, {}, weights.path / "weights.txt")
    notes.write({"warnings": [account]})


@step(image="genetics", size=Size.LARGE)
def score_outside(
    genotypes: dict[str, In[Folder]],
    split: In[Table],
    components: In[Table] | None,
    fitted: In[Folder] | None,
    files: StudyFiles,
    scores: Out[Table],
    weights: ModelOut[Folder],
    scalers: ModelOut[Table],
    adjustment: ModelOut[Folder],
    notes: ModelOut[Record],
    *,
    name: str,
    build: str | None,
) -> None:
    """Apply one scoring file to everyone, and standardise it on the development people."""
    from oculomics.analyses.score import check_builds, freeze_scoring
    from oculomics.cohort.split import development_people
    from oculomics.errors import BadInputError
    from oculomics.genetics.frozen import apply_weights
    from oculomics.genetics.genotypes import Genotypes
    from oculomics.release.scoring_files import read_scoring_file
    from oculomics.studies.risk.polygenic import as_outside_predictor, without_ancestry

    path = fitted.path / "weights.txt" if fitted else files.paths()[0]
    scorings, people = read_scoring_file(path), split.read()
    if sum(len(scoring.names) for scoring in scorings) > 1:
        raise BadInputError(f"{path.name} holds several scores. Give each a file of its own.")
    check_builds(scorings, build)
    views = [Genotypes.open(fileset(f), people["participant_id"]) for f in genotypes.values()]
    typical = [view.of_people(development_people(people)) for view in views]
    parts, account = freeze_scoring(typical, scorings[0])
    for part in parts:
        part.save(weights.path / f"chr{part.variants['chromosome'].iloc[0]}")
    sums, _ = apply_weights(parts, views, path.name)
    ancestry = components.read() if components else None
    sums = without_ancestry(sums, people, ancestry, adjustment.path)
    table, scaler = as_outside_predictor(people, sums, name)
    scores.write(table)
    scalers.write(scaler)
    caution = f"The outside score {name} is flattered if its GWAS included any of this cohort."
    notes.write({"warnings": [caution, *([] if fitted else [account])]})
