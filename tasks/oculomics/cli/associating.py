"""The command that tests features against outcomes on files, outside any study."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from oculomics.cli.genetics import Categorical, Covariates, Threads, begin, settled

app = typer.Typer()


@app.command()
def associate(
    test: Annotated[Literal["cox", "welch", "pearson"], Option()],
    features: Annotated[Path, Option(help="A table with a column for each feature.")],
    outcomes: Annotated[
        Path, Option(help="A table: NAME_time and NAME_event for Cox, 0 or 1 for Welch, or traits.")
    ],
    out: Annotated[Path, Option(help="The TSV of results.")],
    covariates: Covariates = None,
    categorical: Categorical = None,
    outlier_sd: Annotated[
        float | None, Option(min=1, help="Pearson: drop a trait's values beyond this many SD.")
    ] = None,
    min_per_group: Annotated[
        int | None, Option(min=1, help="Least cases, and others; or people. [default: 3]")
    ] = None,
    threads: Threads = None,
) -> None:
    """Test every feature against every outcome, by Cox's model, Welch's test or correlation."""
    begin(threads)
    from oculomics.analyses.associate import associate as run

    results = settled(run)(
        test, features, outcomes, out, covariates=covariates, categorical=categorical or (),
        outlier_sd=outlier_sd, min_per_group=min_per_group,
    )  # fmt: skip
    counts = results["status"].value_counts()
    print(f"Wrote to {out}:", ", ".join(f"{n:,} {status}" for status, n in counts.items()))
