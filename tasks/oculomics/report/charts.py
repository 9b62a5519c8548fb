"""Charts in one style, each returned as a data URL."""

import base64
import io
from collections.abc import Mapping, Sequence

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator

from oculomics.report.text import people

# Okabe and Ito's palette, which stays distinct under colour blindness.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8a939f")
BLUE, GREY = PALETTE[0], PALETTE[-1]
HALF, WIDE = 5.2, 10.6
NAMED_ROWS, LABEL_LENGTH = 64, 48
GENOME_WIDE = -np.log10(5e-8)

mpl.rcParams.update(
    {
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "text.parse_math": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "oculomics",
    }
)


def forest(
    panels: Mapping[str, pd.DataFrame], axis: str, *, chance: float, muted: Sequence[str] = ()
) -> str:
    """Side-by-side panels of `label`, `value`, `ci_low` and `ci_high`, in the rows' order."""
    labels = next(iter(panels.values()))["label"].tolist()
    figure, plots = _figure(WIDE, 0.9 + 0.2 * len(labels), columns=len(panels))
    for plot, (title, rows) in zip(plots, panels.items(), strict=True):
        rows = rows.set_index("label").reindex(labels)
        colours = [GREY if label in muted else BLUE for label in labels]
        _intervals(plot, rows, colours, chance)
        plot.set(title=title, xlabel=axis)
    plots[0].set_yticks(range(len(labels)), labels)
    for plot in plots[1:]:
        plot.sharex(plots[0])
    return _url(figure)


def measures(panels: Mapping[str, tuple[pd.DataFrame, float]]) -> str:
    """As `forest`, but each panel is a different measure, with its own axis and reference line."""
    labels = next(iter(panels.values()))[0]["label"].tolist()
    figure, plots = _figure(WIDE, 0.9 + 0.155 * len(labels), columns=len(panels))
    for plot, (axis, (rows, reference)) in zip(plots, panels.items(), strict=True):
        _intervals(plot, rows.set_index("label").reindex(labels), [BLUE] * len(labels), reference)
        plot.set_title(axis)
    plots[0].set_yticks(range(len(labels)), labels, fontsize=8)
    return _url(figure)


def curves(
    lines: Mapping[str, pd.DataFrame], axes: tuple[str, str], *, markers: bool = False
) -> str:
    """Each frame's two columns as a line, against the diagonal."""
    figure, (plot,) = _figure(HALF, 4.3)
    top = 0.0
    for index, (label, points) in enumerate(lines.items()):
        colour, width = PALETTE[index % len(PALETTE)], 1.3 if index else 2.2
        plot.plot(
            *points.to_numpy().T, label=label, color=colour, linewidth=width, marker="." * markers
        )
        top = max(top, points.to_numpy().max())
    plot.plot([0, top], [0, top], color=GREY, linewidth=0.8, linestyle=":", zorder=0)
    plot.set(xlabel=axes[0], ylabel=axes[1])
    plot.legend(loc="upper left" if markers else "lower right", fontsize=8)
    return _url(figure)


def bars(values: pd.Series, axis: str) -> str:
    """Shares, as labelled horizontal bars."""
    figure, (plot,) = _figure(HALF, 2.2)
    drawn = plot.barh(values.index.tolist(), 100 * values, color=BLUE, height=0.6)
    plot.bar_label(drawn, fmt="%.0f%%", padding=3)
    plot.set(xlabel=axis, xlim=(0, 115 * values.max() or 1))
    return _url(figure)


def flow(stages: Sequence[str], counts: pd.DataFrame) -> str:
    """People left at each stage, as `n` with `n_cases` inside it."""
    figure, (plot,) = _figure(WIDE, 0.7 + 0.26 * len(stages))
    drawn = plot.barh(stages, counts["n"].fillna(0), color="#cfe2f0", label="people")
    plot.barh(stages, counts["n_cases"].fillna(0), color=BLUE, label="cases")
    plot.bar_label(drawn, list(map(people, counts["n"])), padding=3)
    plot.invert_yaxis()
    plot.margins(x=0.08, y=0.02)
    figure.legend(loc="outside lower right", ncols=2)
    return _url(figure)


def band(rows: pd.DataFrame, axes: tuple[str, str]) -> str:
    """`value` along `x`, inside its interval."""
    figure, (plot,) = _figure(WIDE, 2.6)
    plot.fill_between(
        rows["x"], rows["ci_low"], rows["ci_high"], color=BLUE, alpha=0.15, linewidth=0
    )
    plot.plot(rows["x"], rows["value"], color=BLUE, marker="o", markersize=3)
    plot.axhline(0.5, color=GREY, linewidth=0.8, linestyle=":")
    plot.set(xlabel=axes[0], ylabel=axes[1])
    return _url(figure)


def learning(rows: pd.DataFrame) -> str:
    """Each `model`'s `fit_loss` and `tune_loss`, by `epoch`."""
    figure, (plot,) = _figure(HALF, 3.0)
    for column, name, colour in ("fit_loss", "Training", GREY), ("tune_loss", "Validation", BLUE):
        by_model = rows.pivot_table(index="epoch", columns="model", values=column)
        plot.plot(by_model, color=colour, linewidth=1, marker=".")[0].set_label(name)
    plot.set(xlabel="Epoch", ylabel="Loss")
    plot.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    plot.legend()
    return _url(figure)


def density(cells: pd.DataFrame, axes: tuple[str, str]) -> str:
    """A grid of x, y and a count."""
    figure, (plot,) = _figure(HALF, 4.3)
    x, y, count = cells.columns
    grid = cells.pivot_table(index=y, columns=x, values=count)
    mesh = plot.pcolormesh(grid.columns, grid.index, grid, cmap="Blues", vmin=0, shading="nearest")
    figure.colorbar(mesh, label="People")
    plot.set(xlabel=axes[0], ylabel=axes[1])
    return _url(figure)


def heat(grid: pd.DataFrame, scale: str, limit: float) -> str:
    """Signed values, with every row named if there are few, and some of the columns."""
    is_named = len(grid) <= NAMED_ROWS
    figure, (plot,) = _figure(WIDE, 1.3 + 0.17 * len(grid) if is_named else 7)
    image = plot.imshow(
        grid.to_numpy(float), cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto",
        interpolation="none",
    )  # fmt: skip
    for axis, names, most in (plot.xaxis, grid.columns, 32), (plot.yaxis, grid.index, NAMED_ROWS):
        every = -(-len(names) // most)
        axis.set_ticks(range(0, len(names), every), list(map(_short, names[::every])), fontsize=8)
    plot.tick_params(axis="x", labelrotation=90)
    figure.colorbar(image, label=scale, fraction=0.03, pad=0.01, extend="both")
    return _url(figure)


def lines(table: pd.DataFrame, axes: tuple[str, str]) -> str:
    """Each column along a whole-numbered index."""
    figure, (plot,) = _figure(HALF, 3.0)
    for (name, column), colour in zip(table.items(), (BLUE, GREY, *PALETTE[1:]), strict=False):
        plot.plot(column, label=name, color=colour, linewidth=1.2, marker=".")
    plot.set(xlabel=axes[0], ylabel=axes[1])
    plot.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    plot.legend()
    return _url(figure)


def signed(panels: Mapping[str, pd.Series], axis: str) -> str:
    """Side-by-side bars about zero, each panel with labels of its own."""
    figure = Figure((WIDE, 0.9 + 0.19 * max(map(len, panels.values()))), layout="constrained")
    plots = figure.subplots(1, len(panels), squeeze=False)[0]
    for plot, (title, values) in zip(plots, panels.items(), strict=True):
        colours = [PALETTE[1] if value > 0 else BLUE for value in values]
        plot.barh(
            range(len(values)), values, color=colours, tick_label=[*map(_short, values.index)]
        )
        plot.set(
            title=title, xlabel=axis, xticks=[-1, -0.5, 0, 0.5, 1], ylim=(len(values) - 0.4, -0.6)
        )
    return _url(figure)


def manhattan(points: pd.DataFrame) -> str:
    """`log10_p` by `chromosome` and `position`."""
    figure, (plot,) = _figure(WIDE, 3.0)
    offset, ticks = 0, {}
    for index, (chromosome, own) in enumerate(points.groupby("chromosome")):
        x = offset + own["position"] - own["position"].min()
        plot.scatter(
            x, own["log10_p"], s=5, color=(BLUE, GREY)[index % 2], linewidths=0, rasterized=True
        )
        ticks[str(chromosome)], offset = (offset + x.max()) / 2, x.max()
    plot.axhline(GENOME_WIDE, color=PALETTE[1], linewidth=0.8, linestyle="--")
    plot.set_xticks(list(ticks.values()), list(ticks))
    plot.set(xlabel="Chromosome", ylabel="\N{MINUS SIGN}log10 p", ylim=(0, None))
    plot.margins(x=0.01)
    return _url(figure)


def qq(points: pd.DataFrame) -> str:
    """`observed` against `expected`."""
    figure, (plot,) = _figure(HALF, 4.3)
    plot.scatter(points["expected"], points["observed"], s=8, color=BLUE, rasterized=True)
    plot.axline((0, 0), slope=1, color=GREY, linewidth=0.8, linestyle=":")
    plot.set(xlabel="Expected \N{MINUS SIGN}log10 p", ylabel="Observed \N{MINUS SIGN}log10 p")
    return _url(figure)


def _intervals(plot: Axes, rows: pd.DataFrame, colours: list[str], reference: float) -> None:
    y = np.arange(len(rows))
    plot.hlines(y, rows["ci_low"], rows["ci_high"], colors=colours, linewidth=1.2)
    plot.scatter(rows["value"], y, c=colours, s=16, zorder=3)
    plot.axvline(reference, color=GREY, linewidth=0.8, linestyle=":")
    plot.grid(axis="y", color="#eef1f4")
    plot.set(axisbelow=True, ylim=(-0.7, len(rows) - 0.3))
    plot.tick_params(axis="y", length=0)


def _short(label: object) -> str:
    """Both ends, since long titles often differ only in their last words."""
    text, half = str(label), LABEL_LENGTH // 2
    return (
        text if len(text) <= LABEL_LENGTH else f"{text[:half]}\N{HORIZONTAL ELLIPSIS}{text[-half:]}"
    )


def _figure(width: float, height: float, columns: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure((width, height), layout="constrained")
    return figure, list(figure.subplots(1, columns, sharey=True, squeeze=False)[0])


def _url(figure: Figure) -> str:
    buffer = io.BytesIO()
    ConstrainedLayoutEngine().execute(figure)  # Left to `savefig`, it draws everything twice.
    figure.set_layout_engine(None)
    figure.savefig(buffer, format="svg", dpi=170, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
