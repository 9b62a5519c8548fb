"""The command that runs LD score regression on files, outside any study."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from oculomics.cli.genetics import Threads, begin, settled
from oculomics.genetics.ldsc_options import SCORE_WINDOW, Ldsc
from oculomics.genetics.options import LdWindow

app = typer.Typer()


@app.command()
def heritability(
    sumstats: Annotated[
        list[Path], Option(help="One trait's statistics, or a `gwas` folder. May be repeated.")
    ],
    out: Annotated[Path, Option(help="The TSV of heritabilities.")],
    ld_scores: Annotated[Path | None, Option(help="The prefix of LDSC's score files.")] = None,
    weights: Annotated[
        Path | None, Option(help="The prefix of the scores to weight by. [default: --ld-scores]")
    ] = None,
    reference: Annotated[
        list[Path] | None, Option(help="Genotypes to compute the scores from. May be repeated.")
    ] = None,
    variants: Annotated[Path | None, Option(help="Use only these, such as HapMap3's.")] = None,
    against: Annotated[
        list[Path] | None, Option(help="Statistics to correlate each trait with. May be repeated.")
    ] = None,
    correlations_out: Annotated[Path | None, Option(help="The TSV of correlations.")] = None,
    n: Annotated[float | None, Option(min=1, help="The sample size of every --sumstats.")] = None,
    against_n: Annotated[float | None, Option(min=1, help="That of every --against.")] = None,
    min_maf: Annotated[float, Option(min=0, max=0.49, help="MAF must exceed it.")] = Ldsc.min_maf,
    min_info: Annotated[float, Option(min=0, max=1, help="INFO must exceed it.")] = Ldsc.min_info,
    min_mean_chi2: Annotated[
        float, Option(min=0, help="Correlate only the traits above this.")
    ] = Ldsc.min_mean_chi2,
    two_step: Annotated[
        bool, Option("--two-step/--one-step", help="Fit the intercept to chi-squareds under 30.")
    ] = Ldsc.two_step,
    ignore_positions: Annotated[
        bool, Option("--ignore-positions", help="Join by id alone, across genome builds.")
    ] = False,
    window_cm: Annotated[
        float, Option(min=1e-6, help="The reference's LD window, given a map.")
    ] = SCORE_WINDOW.window_cm,
    window_kb: Annotated[
        int, Option(min=1, help="Its window, without one.")
    ] = SCORE_WINDOW.window_kb,
    threads: Threads = None,
) -> None:
    """Estimate many traits' heritability and genetic correlations, by LD score regression."""
    begin(threads)
    from oculomics.analyses.heritability import heritability as run

    tables = settled(run)(
        sumstats,
        out,
        options=Ldsc(min_maf, min_info, min_mean_chi2, two_step, ignore_positions),
        ld_scores=ld_scores,
        weights=weights,
        reference=reference or (),
        window=LdWindow(window_cm, window_kb),
        variant_list=variants,
        against=against or (),
        correlations_out=correlations_out,
        n=n,
        against_n=against_n,
    )
    for table, path in zip(tables, filter(None, (out, correlations_out)), strict=False):
        counts = table["status"].value_counts()
        print(f"Wrote to {path}:", ", ".join(f"{k:,} {status}" for status, k in counts.items()))
