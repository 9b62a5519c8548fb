"""From genotypes to the PRS and the IGSs. Each chromosome's steps handle every trait and fold."""

from oculomics.genetics.options import LdpredGrid, LdReference
from oculomics.runtime.artifacts import AggregateOut, Folder, In, ModelOut, Out, Record, Table
from oculomics.runtime.step import Size, step
from oculomics.studies.intake.steps.genotypes import fileset


@step(image="genetics")
def gather_traits(
    cohort: In[Table],
    idps: In[Table],
    participants: In[Table],
    components: In[Table],
    traits: Out[Table],
) -> None:
    """Collect the development people's outcome, IDPs and GWAS covariates."""
    from oculomics.studies.risk.polygenic import gather

    traits.write(gather(cohort.read(), idps.read(), participants.read(), components.read()))


@step(image="genetics", size=Size.LARGE)
def run_gwas(genotypes: In[Folder], traits: In[Table], sumstats: ModelOut[Folder]) -> None:
    """Test one chromosome against the disease and every IDP, in every fold, in one pass."""
    from oculomics.genetics import gwas
    from oculomics.genetics.genotypes import Genotypes
    from oculomics.studies.risk.polygenic import panels

    table = traits.read()
    people = Genotypes(fileset(genotypes), table["participant_id"])
    gwas.run_gwas(people, panels(table)).save(sumstats.path)


@step(image="genetics", size=Size.LARGE)
def compute_ld(
    genotypes: In[Folder],
    split: In[Table],
    components: In[Table],
    ld: ModelOut[Folder],
    *,
    options: LdReference,
    seed: int,
) -> None:
    """Correlate one chromosome's nearby variants, among unrelated development people."""
    from oculomics.cohort.split import reference_people
    from oculomics.genetics import ld as banded
    from oculomics.genetics.genotypes import Genotypes

    people = reference_people(split.read(), options.people, seed)
    covariates = components.read().set_index("participant_id").loc[people].to_numpy()
    reference = Genotypes(fileset(genotypes), people)
    banded.compute_ld(reference, covariates, 1_000 * options.window_kb).save(ld.path)


@step(image="genetics", size=Size.LARGE)
def summarise_gwas(
    sumstats: dict[str, In[Folder]],
    ld: dict[str, In[Folder]],
    genotypes: dict[str, In[Folder]],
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
    from oculomics.genetics.genotypes import Genotypes
    from oculomics.genetics.gwas import Sumstats
    from oculomics.genetics.heritability import estimate_heritability
    from oculomics.genetics.ld import BandedLd
    from oculomics.studies.risk.polygenic import name_tests

    results = [Sumstats.load(folder.path) for folder in sumstats.values()]
    z, n = np.concatenate([result.z for result in results]), results[0].effective_n
    scores = np.concatenate([BandedLd.load(folder.path).scores for folder in ld.values()])
    h2, se = estimate_heritability(z, scores, n)
    priors.write({"h2": np.nan_to_num(h2).tolist(), "variants": len(z)})
    heritability.write(name_tests(idps).assign(h2=h2, se=se, n=n, variants=len(z)))
    variants = [Genotypes(fileset(folder)).variants for folder in genotypes.values()]
    manhattan.write(display.manhattan(pd.concat(variants, ignore_index=True), z[:, 0]))
    qq.write(display.qq(z[:, 0]))


@step(image="genetics", size=Size.LARGE)
def fit_ldpred(
    genotypes: In[Folder],
    sumstats: In[Folder],
    ld: In[Folder],
    priors: In[Record],
    split: In[Table],
    candidates: ModelOut[Folder],
    trials: Out[Folder],
    *,
    grid: LdpredGrid,
    seed: int,
) -> None:
    """Shrink one chromosome's effects for every p, and try them on each fold's tuning people."""
    import numpy as np

    from oculomics.genetics.genotypes import Genotypes
    from oculomics.genetics.gwas import Sumstats
    from oculomics.genetics.ld import BandedLd
    from oculomics.genetics.ldpred import fit_grid
    from oculomics.genetics.score import score
    from oculomics.studies.risk.polygenic import batches

    marginal, prior, people = Sumstats.load(sumstats.path), priors.read(), split.read()
    h2, rng = np.array(prior["h2"]), np.random.default_rng(seed)
    fitted = fit_grid(marginal, BandedLd.load(ld.path), h2, prior["variants"], grid, rng)
    fitted.save(candidates.path)
    np.save(trials.path / "diverged", fitted.diverged)
    for number, batch in enumerate(batches(len(h2))):
        tuning = Genotypes(fileset(genotypes), people["participant_id"][batch.roles(people).tune])
        weights = fitted.weights[batch.tests]
        scores = score(tuning, weights.reshape(-1, tuning.n_variants).T, marginal.mean_dosage)
        np.save(trials.path / str(number), scores.reshape(-1, *weights.shape[:2]))


@step(image="genetics")
def choose_p(
    trials: dict[str, In[Folder]],
    traits: In[Table],
    chosen: ModelOut[Table],
    *,
    p: tuple[float, ...],
) -> None:
    """Choose each test's share of causal variants. A chain that diverged is never chosen."""
    import numpy as np

    from oculomics.studies.risk.polygenic import batches, merit, name_tests

    def total(name: object) -> np.ndarray:
        summed: np.ndarray = np.sum(
            [np.load(f.path / f"{name}.npy") for f in trials.values()], axis=0
        )
        return summed

    table, diverged = traits.read(), total("diverged") > 0
    every = enumerate(batches(len(diverged)))
    merits = np.concatenate([merit(table, batch, total(number)) for number, batch in every])
    best = np.where(diverged, -np.inf, merits).argmax(axis=1)
    idps = [name.removeprefix("idp:") for name in table.columns if name.startswith("idp:")]
    tests = name_tests(idps).assign(
        candidate=best, p=np.take(p, best), diverged=diverged.sum(axis=1)
    )
    chosen.write(tests.assign(is_usable=tests["diverged"] < len(p)))


@step(image="genetics", size=Size.LARGE)
def score_genotypes(
    genotypes: In[Folder],
    sumstats: In[Folder],
    candidates: In[Folder],
    chosen: In[Table],
    split: In[Table],
    part: Out[Folder],
) -> None:
    """Score everyone on one chromosome, with every test's chosen weights."""
    import numpy as np

    from oculomics.genetics.genotypes import Genotypes
    from oculomics.genetics.gwas import Sumstats
    from oculomics.genetics.ldpred import Candidates
    from oculomics.genetics.score import score

    choice = chosen.read()
    weights = Candidates.load(candidates.path).weights[choice.index, choice["candidate"]]
    weights[~choice["is_usable"]] = 0
    everyone = Genotypes(fileset(genotypes), split.read()["participant_id"])
    np.save(
        part.path / "scores", score(everyone, weights.T, Sumstats.load(sumstats.path).mean_dosage)
    )


@step(image="genetics", size=Size.LARGE)
def total_scores(
    parts: dict[str, In[Folder]],
    split: In[Table],
    prs: Out[Table],
    igs: Out[Table],
    scalers: ModelOut[Table],
    *,
    idps: tuple[str, ...],
) -> None:
    """Sum the chromosomes, and standardise each fold's scores on the people it held out."""
    import numpy as np
    import pandas as pd

    from oculomics.cohort.folds import FOLDS, PAIRED, cross_fitted

    people = split.read()
    total = np.zeros((len(people), FOLDS + PAIRED * len(idps)), np.float32)
    for part in parts.values():
        total += np.load(part.path / "scores.npy")
    disease, disease_scalers = cross_fitted(people, total[:, :FOLDS, None], ["prs"])
    by_model = total[:, FOLDS:].reshape(len(people), PAIRED, len(idps))
    proxies, proxy_scalers = cross_fitted(people, by_model, list(idps))
    prs.write(disease)
    igs.write(proxies)
    scalers.write(pd.concat([disease_scalers, proxy_scalers]))
