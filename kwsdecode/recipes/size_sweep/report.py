"""A sweep's table, and its plots of accuracy against size and speed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from kwsdecode.scoring.report import result_row, save_figure, write_results

MISSES = "miss@1"
AXES = {"MB": ("Size of the network (MB)", 1), "audio s per CPU s": ("Audio seconds per CPU second", -1)}
MARKERS = {"int8": "o", "float": "^"}


def write_sweep_report(
    measured: Mapping[tuple[str, str], dict[str, Any]], test_set: str, command: str, directory: Path
) -> None:
    """results.json, table.md and pareto.png. The plot's numbers are the table's."""
    by_size = sorted(measured, key=lambda names: (measured[names]["parameters"], names[0]))
    numbers = {name: n for n, name in enumerate(dict.fromkeys(name for name, _ in by_size), 1)}
    rows = [
        result_row(f"{numbers[name]}: {name}", test_set, {"weights": precision, **measured[name, precision]}, command)
        for name, precision in by_size
    ]
    write_results(rows, directory)
    _plot(rows, directory / "pareto.png")


def pareto_front(costs: np.ndarray, misses: np.ndarray) -> list[int]:
    """The points that no other beats on both, from the cheapest up."""
    front: list[int] = []
    for point in np.lexsort((misses, costs)).tolist():
        if not front or misses[point] < misses[front[-1]]:
            front.append(point)
    return front


def _plot(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(12, 5.5), layout="constrained")
    misses, precisions = (np.array([row["metrics"][name] for row in rows]) for name in (MISSES, "weights"))
    for axes, (name, (label, sign)) in zip(figure.subplots(1, 2, sharey=True), AXES.items(), strict=True):
        values = np.array([row["metrics"][name] for row in rows])
        front = pareto_front(sign * values, misses)
        axes.step(values[front], misses[front], where="post", color="gray", label="Pareto front", zorder=1)
        for precision, marker in MARKERS.items():
            own = precisions == precision
            axes.scatter(values[own], misses[own], 24, marker=marker, label=precision)
        for row, x, y in zip(rows, values, misses, strict=True):
            axes.annotate(row["system"].partition(":")[0], (x, y), (4, 2), textcoords="offset points", fontsize=8)
        axes.set(xscale="log", xlabel=label)
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter="")
        axes.grid(which="both", alpha=0.3)
    figure.axes[0].set_ylabel("False rejects (%) at 1 false alarm per hour")
    figure.axes[0].legend()
    save_figure(figure, path)
