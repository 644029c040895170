"""The embedding methods' tables and plots."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from kwsdecode.recipes.word_embeddings.evaluation import FALSE_POSITIVE_RATES
from kwsdecode.scoring.report import result_row, save_figure, write_results

MAP_COLUMNS = 5


def write_embedding_report(held_out: Sequence[str], measured: Mapping[str, Any], command: str, directory: Path) -> None:
    """results.json, table.md, roc.png and tsne.png. `measured` is by the method's title."""
    first = next(iter(measured.values()))
    rows = [
        result_row(name, test, own["sets"][test], command) for test in first["sets"] for name, own in measured.items()
    ]
    for language in sorted(first["languages"], key=lambda language: (language not in held_out, language)):
        test = f"language {language}, held out" if language in held_out else f"language {language}"
        rows += [result_row(name, test, own["languages"][language], command) for name, own in measured.items()]
    write_results(rows, directory)
    _plot_rocs(measured, list(first["roc"]), directory / "roc.png")
    _plot_maps(measured, directory / "tsne.png")


def _plot_rocs(measured: Mapping[str, Any], tests: list[str], path: Path) -> None:
    figure = Figure(figsize=(5 * len(tests) + 4, 5), layout="constrained")
    for axes, test in zip(figure.subplots(1, len(tests), squeeze=False)[0], tests, strict=True):
        for n, (name, own) in enumerate(measured.items()):
            axes.plot(FALSE_POSITIVE_RATES, own["roc"][test], ("-", "--", ":")[n // 10 % 3], label=name)
        axes.set(xscale="log", title=f"Five shots: {test}", xlabel="False positive rate", ylabel="True positive rate")
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", fontsize="small")
    save_figure(figure, path)


def _plot_maps(measured: Mapping[str, Any], path: Path) -> None:
    rows = -(-len(measured) // MAP_COLUMNS)
    figure = Figure(figsize=(2.8 * MAP_COLUMNS, 2.6 * rows + 0.5), layout="constrained")
    for n, (name, own) in enumerate(measured.items(), 1):
        axes = figure.add_subplot(rows, MAP_COLUMNS, n, xticks=[], yticks=[])
        words, points = (np.array(own["map"][name]) for name in ("words", "points"))
        for word in np.unique(words):
            axes.scatter(points[words == word, 0], points[words == word, 1], s=6, label=word)
        axes.set_title(name, fontsize=8)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=10, markerscale=2)
    save_figure(figure, path)
