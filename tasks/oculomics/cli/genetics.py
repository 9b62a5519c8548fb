"""The commands that run one genetic analysis on files, outside any study."""

import gc
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import typer
from typer import Option

from oculomics.errors import BadInputError

T = TypeVar("T")
app = typer.Typer()

Genotypes = Annotated[
    list[Path], Option(help="A .bed, .pgen, .bgen or VCF file, or its prefix. May be repeated.")
]
Covariates = Annotated[Path | None, Option(help="A table of covariates. Text is categorical.")]
Categorical = Annotated[list[str] | None, Option(help="A covariate whose numbers are categories.")]
Threads = Annotated[int | None, Option(min=1, help="[default: every core that it may use]")]
Build = Annotated[str | None, Option(help="The genotypes' genome build, such as GRCh37.")]
DropAmbiguous = Annotated[
    bool, Option("--drop-ambiguous", help="Drop A/T and C/G SNPs even if the strand is evident.")
]


@app.command()
def gwas(
    genotypes: Genotypes,
    phenotypes: Annotated[Path, Option(help="A table with a column for each trait.")],
    out: Annotated[Path, Option(help="The folder for the results.")],
    covariates: Covariates = None,
    model: Literal["single-step", "two-step"] = "single-step",
    engine: Literal["builtin", "regenie", "plink2"] = "builtin",
    file_format: Annotated[Literal["parquet", "gwas-ssf"], Option("--format")] = "parquet",
    array_genotypes: Annotated[
        list[Path] | None, Option(help="Two-step: other genotypes for the first step.")
    ] = None,
    block_size: Annotated[int, Option(min=10, max=10_000, help="Two-step: variants.")] = 1_000,
    rank_normalise: Annotated[
        bool, Option("--rank-normalise", help="Use quantitative traits' normal scores.")
    ] = False,
    quantitative: Annotated[
        bool, Option("--quantitative", help="Treat no trait as binary.")
    ] = False,
    categorical: Categorical = None,
    min_mac: Annotated[float, Option(min=0, help="Least minor allele count, per trait.")] = 5,
    firth_below_p: Annotated[
        float, Option(min=1e-300, max=1, help="Refit binary traits' p-values under this.")
    ] = 0.01,
    threads: Threads = None,
) -> None:
    """Test many traits against every variant, in one pass."""
    begin(threads)
    from oculomics.analyses.gwas import gwas as run
    from oculomics.genetics.options import Gwas

    settled(run)(
        genotypes,
        phenotypes,
        out,
        covariates=covariates,
        options=_valid(Gwas, model, engine, rank_normalise, min_mac, firth_below_p, block_size),
        array_genotypes=array_genotypes or (),
        file_format=file_format,
        categorical=categorical or (),
        quantitative=quantitative,
    )
    print(f"Wrote summary statistics to {out}")


@app.command()
def ldpred(
    sumstats: Annotated[
        list[Path], Option(help="A file of statistics or one part of it, or a `gwas` folder.")
    ],
    reference: Genotypes,
    out: Annotated[Path, Option(help="The scoring file, or a folder if there are many traits.")],
    model: Literal["auto", "grid", "infinitesimal"] = "auto",
    p: Annotated[
        list[float] | None, Option(min=1e-9, max=1, help="Grid: a share of causal variants.")
    ] = None,
    tuning: Annotated[
        Path | None, Option(help="Grid: the traits of people in the reference, to choose p on.")
    ] = None,
    covariates: Covariates = None,
    variants: Annotated[Path | None, Option(help="Use only these, such as HapMap3's.")] = None,
    trait: Annotated[list[str] | None, Option(help="Use only this trait of a folder.")] = None,
    n: Annotated[float | None, Option(min=1, help="The GWAS's effective sample size.")] = None,
    window_cm: Annotated[float, Option(min=1e-6, help="The LD window, given a map.")] = 3.0,
    window_kb: Annotated[int, Option(min=1, help="The LD window, without one.")] = 3_000,
    build: Build = None,
    drop_ambiguous: DropAmbiguous = False,
    seed: Annotated[int, Option(min=0)] = 1,
    threads: Threads = None,
) -> None:
    """Turn summary statistics into a PGS Catalog scoring file, by LDpred2."""
    begin(threads)
    from oculomics.analyses.ldpred import ldpred as run
    from oculomics.genetics.options import Ldpred, LdWindow

    if p and model != "grid":
        raise BadInputError("Only the grid model takes --p. Add --model grid.")
    settled(run)(
        sumstats,
        reference,
        out,
        options=Ldpred(model, tuple(p or Ldpred.p)),
        window=LdWindow(window_cm, window_kb),
        variant_list=variants,
        traits=trait or (),
        n=n,
        tuning=tuning,
        covariates=covariates,
        build=build,
        drop_ambiguous=drop_ambiguous,
        seed=seed,
    )
    print(f"Wrote weights to {out}")


@app.command()
def score(
    genotypes: Genotypes,
    weights: Annotated[list[Path], Option(help="A PGS Catalog scoring file. May be repeated.")],
    out: Annotated[Path, Option(help="The TSV of scores.")],
    components: Annotated[
        Path | None, Option(help="A table of principal components, to adjust for ancestry.")
    ] = None,
    build: Build = None,
    drop_ambiguous: DropAmbiguous = False,
    threads: Threads = None,
) -> None:
    """Sum each person's weighted dosages, for many scores in one pass."""
    begin(threads)
    from oculomics.analyses.score import score as run

    table = settled(run)(
        genotypes, weights, out, build=build, components=components, drop_ambiguous=drop_ambiguous
    )
    print(f"Wrote {table.shape[1] - 1} scores for {len(table):,} people to {out}")


def begin(threads: int | None) -> None:
    """The libraries read their thread counts on import, and collecting garbage then only delays."""
    from oculomics.cli.lines import show_progress_lines

    gc.disable()
    for name in ("NUMBA", "OMP", "OPENBLAS") if threads else ():
        os.environ[f"{name}_NUM_THREADS"] = str(threads)
    show_progress_lines()


def settled(run: T) -> T:
    """Collect garbage again, now that importing `run` is over."""
    gc.freeze()
    gc.enable()
    return run


def _valid(options: Callable[..., T], *values: Any) -> T:
    try:
        return options(*values)
    except ValueError as error:
        raise BadInputError(f"{error}.") from None
