"""From genotypes to the PRS and the IGSs. Each chromosome's steps handle every trait and fold."""

from oculomics.genetics.options import Gwas, Ldpred
from oculomics.runtime.artifacts import AggregateOut, Folder, In, ModelOut, Out, Record, Table
from oculomics.runtime.step import Size, step
from oculomics.studies.intake.steps.association import selected
from oculomics.studies.risk.features import IDS_PROXY

FIRST_STEP_VARIANTS = 500_000
MEANS = "means.npy"


@step(image="genetics")
def gather_traits(
    cohort: In[Table],
    idps: In[Table],
    ids: In[Table] | None,
    participants: In[Table],
    components: In[Table],
    traits: Out[Table],
) -> None:
    """Collect the development people's outcome, IDPs, any out-of-fold IDS, and covariates."""
    from oculomics.studies.risk.polygenic import gather

    people, measures = cohort.read(), idps.read()
    if ids:  # A test person's rows are all for other folds than their own, so none is kept.
        own = ids.read().merge(people[["participant_id", "fold"]]).drop(columns="fold")
        measures = measures.merge(own.rename(columns={"ids": IDS_PROXY}), "outer", "participant_id")
    traits.write(gather(people, measures, participants.read(), components.read()))


@step(image="genetics", size=Size.LARGE)
def fit_background(
    genotypes: dict[str, In[Folder]],
    selection: In[Folder],
    traits: In[Table],
    background: Out[Folder],
    *,
    options: Gwas,
) -> None:
    """Predict every trait from the whole genome: the two-step model's first step."""
    from oculomics.analyses.engines import fit_first_step
    from oculomics.studies.risk.polygenic import by_test

    table = traits.read()
    views = [selected(folder, selection, table["participant_id"]) for folder in genotypes.values()]
    stride = -(-sum(view.n_variants for view in views) // FIRST_STEP_VARIANTS)
    fit_first_step([view[::stride] for view in views], by_test(table), options, background.path)


@step(image="genetics", size=Size.LARGE)
def run_gwas(
    genotypes: In[Folder],
    selection: In[Folder],
    traits: In[Table],
    background: In[Folder] | None,
    sumstats: ModelOut[Folder],
    mean_dosage: ModelOut[Folder],
    *,
    options: Gwas,
) -> None:
    """Test one chromosome against the disease and every IDP, in every fold, in one pass."""
    import numpy as np

    from oculomics.analyses.engines import associate
    from oculomics.genetics.score import mean_dosages
    from oculomics.genetics.stored import Sumstats, allocate
    from oculomics.studies.risk.polygenic import by_test

    table = traits.read()
    view, tests = selected(genotypes, selection, table["participant_id"]), by_test(table)
    shape, done = (view.n_variants, len(tests.is_binary)), 0
    beta, se = (allocate(sumstats.path, name, *shape) for name in ("beta", "se"))
    first_step = background.path if background else None
    for block in associate([view], tests, options, first_step, sumstats.path.parent):
        span = slice(done, done := done + len(block.variants))
        beta[span], se[span] = block.beta, block.se
    Sumstats(beta, se, tests.effective_n[None]).save(sumstats.path)
    np.save(mean_dosage.path / MEANS, mean_dosages(view))


@step(image="genetics", size=Size.LARGE)
def summarise_gwas(
    sumstats: dict[str, In[Folder]],
    ld: dict[str, In[Folder]],
    genotypes: dict[str, In[Folder]],
    selection: In[Folder],
    priors: ModelOut[Record],
    heritability: AggregateOut[Table],
    manhattan: AggregateOut[Table],
    qq: AggregateOut[Table],
    *,
    idps: tuple[str, ...],
) -> None:
    """Estimate each test's heritability across the genome, and thin one GWAS for plotting."""
    import numpy as np
    import pandas as pd

    from oculomics.genetics import display
    from oculomics.genetics.banded import BandedLd
    from oculomics.genetics.heritability import estimate_heritability
    from oculomics.genetics.stored import Sumstats
    from oculomics.studies.risk.polygenic import name_tests

    results = [Sumstats.load(folder.path) for folder in sumstats.values()]
    bands = [BandedLd.load(folder.path) for folder in ld.values()]
    found = estimate_heritability(list(zip(results, bands, strict=True)))
    z = np.concatenate([result.beta[:, 0] / result.se[:, 0] for result in results])
    priors.write({"h2": np.nan_to_num(found.h2).tolist(), "variants": found.variants.tolist()})
    columns = {"h2": found.h2, "se": found.se, "n": results[0].n[0], "variants": len(z)}
    heritability.write(name_tests(idps).assign(**columns))
    variants = [selected(folder, selection).variants for folder in genotypes.values()]
    manhattan.write(display.manhattan(pd.concat(variants, ignore_index=True), z))
    qq.write(display.qq(z))


@step(image="genetics", size=Size.LARGE)
def fit_ldpred(
    genotypes: dict[str, In[Folder]],
    sumstats: dict[str, In[Folder]],
    ld: dict[str, In[Folder]],
    mean_dosage: dict[str, In[Folder]],
    selection: In[Folder],
    priors: In[Record],
    split: In[Table],
    candidates: ModelOut[Folder],
    trials: Out[Folder],
    *,
    options: Ldpred,
    seed: int,
) -> None:
    """Shrink some chromosomes' effects, and try each candidate on its fold's tuning people."""
    import numpy as np

    from oculomics.genetics import ldpred
    from oculomics.genetics.banded import BandedLd
    from oculomics.genetics.score import score
    from oculomics.genetics.stored import Sumstats
    from oculomics.studies.risk.polygenic import batches

    prior, people = {name: np.array(each) for name, each in priors.read().items()}, split.read()
    inputs = [(Sumstats.load(sumstats[n].path), BandedLd.load(ld[n].path)) for n in genotypes]
    fitted = ldpred.fit_ldpred(inputs, prior["h2"], prior["variants"], options, seed)
    np.save(trials.path / "diverged", fitted[0].diverged)
    np.save(trials.path / "p", fitted[0].p)
    totals: dict[int, np.ndarray] = {}
    for name, own in zip(genotypes, fitted, strict=True):
        np.save(candidates.path / name, own.weights)
        view, mean = selected(genotypes[name], selection), np.load(mean_dosage[name].path / MEANS)
        for number, batch in enumerate(batches(len(own.weights))):
            tuning = view.of_people(people["participant_id"][batch.roles(people).tune])
            weights = own.weights[batch.tests]
            scores = score(tuning, weights.reshape(-1, tuning.n_variants).T, mean)
            totals[number] = scores.reshape(-1, *weights.shape[:2]) + totals.get(number, 0)
    for number, total in totals.items():
        np.save(trials.path / str(number), total.astype(np.float32))


@step(image="genetics")
def choose_p(trials: dict[str, In[Folder]], traits: In[Table], chosen: ModelOut[Table]) -> None:
    """Choose each test's share of causal variants. A chain that diverged is never chosen."""
    import numpy as np

    from oculomics.genetics.tuning import choose
    from oculomics.studies.risk.polygenic import batches, merit, name_tests

    def total(name: object) -> np.ndarray:
        summed: np.ndarray = np.sum(
            [np.load(f.path / f"{name}.npy") for f in trials.values()], axis=0
        )
        return summed

    table, diverged = traits.read(), total("diverged") > 0
    every = enumerate(batches(len(diverged)))
    best = choose(np.concatenate([merit(table, b, total(n)) for n, b in every]), diverged)
    p = np.load(next(iter(trials.values())).path / "p.npy")[np.arange(len(best)), best]
    idps = [name.removeprefix("idp:") for name in table.columns if name.startswith("idp:")]
    tests = name_tests(idps).assign(candidate=best, p=p, diverged=diverged.sum(axis=1))
    chosen.write(tests.assign(is_usable=tests["diverged"] < diverged.shape[1]))


@step(image="genetics", size=Size.LARGE)
def score_genotypes(
    genotypes: In[Folder],
    selection: In[Folder],
    mean_dosage: In[Folder],
    candidates: In[Folder],
    chosen: In[Table],
    split: In[Table],
    part: Out[Folder],
    weights: ModelOut[Folder],
) -> None:
    """Score everyone on one chromosome, with every test's chosen weights."""
    import numpy as np

    from oculomics.genetics.frozen import Weights
    from oculomics.genetics.score import score

    choice, everyone = chosen.read(), selected(genotypes, selection, split.read()["participant_id"])
    every = np.load(candidates.path / f"{everyone.chromosome}.npy", mmap_mode="r")
    best = (every[choice.index, choice["candidate"]] * choice[["is_usable"]].to_numpy()).T
    mean = np.load(mean_dosage.path / MEANS)
    np.save(part.path / "scores", score(everyone, best, mean).astype(np.float32))
    Weights.of(everyone, best.astype(np.float32), mean).save(weights.path)


@step(image="genetics", size=Size.LARGE)
def total_scores(
    parts: dict[str, In[Folder]],
    split: In[Table],
    components: In[Table] | None,
    prs: Out[Table],
    igs: Out[Table],
    ids_igs: Out[Table],
    scalers: ModelOut[Table],
    adjustment: ModelOut[Folder],
    *,
    idps: tuple[str, ...],
    has_ids: bool,
) -> None:
    """Sum the chromosomes, and standardise each fold's scores on the people it held out."""
    import numpy as np

    from oculomics.cohort.folds import FOLDS, PAIRED
    from oculomics.studies.risk.polygenic import as_predictors, without_ancestry

    people = split.read()
    total = np.zeros((len(people), FOLDS + PAIRED * (len(idps) + has_ids)), np.float32)
    for part in parts.values():
        total += np.load(part.path / "scores.npy")
    ancestry = components.read() if components else None
    total = without_ancestry(total, people, ancestry, adjustment.path)
    tables, fitted = as_predictors(people, total, idps, has_ids)
    prs.write(tables["prs"])
    igs.write(tables["igs"])
    ids_igs.write(tables[IDS_PROXY])
    scalers.write(fitted)
