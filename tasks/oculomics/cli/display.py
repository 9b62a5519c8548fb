"""Progress and results: a live bar on a terminal, and plain lines anywhere else."""

from collections.abc import Iterable
from pathlib import Path

from rich import box, progress
from rich.console import Console
from rich.table import Table

from oculomics.cli.lines import show_progress_lines
from oculomics.runtime.plan import Node
from oculomics.runtime.receipts import Receipt

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def follow(nodes: list[str], results: Iterable[tuple[Node, Receipt]]) -> dict[str, Receipt]:
    """Drive a run, showing each step as it finishes."""
    show_progress_lines()
    outcomes = {}
    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress(
        *columns,
        "{task.description}",
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(nodes[0], total=len(nodes))
        for done, (node, outcome) in enumerate(results, 1):
            outcomes[node.id] = outcome
            state = "cached" if outcome.cached else f"{outcome.seconds:.1f} s"
            console.print(f"[{done}/{len(nodes)}] {node.id}: {state}")
            bar.update(task, completed=done, description=nodes[min(done, len(nodes) - 1)])
    return outcomes


def show_aucs(metrics: Path) -> None:
    """Print the test AUCs, from their Parquet file."""
    import pyarrow.parquet

    cells: dict[tuple[str, str], dict[str, str]] = {}
    for row in pyarrow.parquet.ParquetFile(metrics).read().to_pylist():
        if (row["split"], row["metric"]) == ("test", "auc"):
            spread = f" ({row['ci_low']:.2f}-{row['ci_high']:.2f})" * (row["learner"] == "xgboost")
            model = cells.setdefault((row["population"], row["features"]), {})
            model[row["learner"]] = f"{row['value']:.3f}{spread}"
    learners = list(next(iter(cells.values())))
    table = Table(
        "population", "features", *learners, title="Test AUC", box=box.SIMPLE_HEAD, pad_edge=False
    )
    for model_name, by_learner in cells.items():
        table.add_row(*model_name, *by_learner.values())
    Console(markup=False, width=max(console.width, 84)).print(table)


def show_warnings(warnings: Path) -> None:
    """Print them, from their Parquet file."""
    import pyarrow.parquet

    for row in pyarrow.parquet.ParquetFile(warnings).read().to_pylist():
        print(f"Warning: {row['message']}")
