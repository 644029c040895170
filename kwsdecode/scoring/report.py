"""results.json, its table, and DET plots."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.scoring.det import Trials, mean_miss_percent, measure
from kwsdecode.storage import replacing, write_json, write_text

FINE_METRICS = ("AUC", "EER", "five-shot F1", "ATWV", "MTWV")


def result_row(system: str, test_set: str, metrics: Mapping[str, Any], command: str) -> dict[str, Any]:
    return {"system": system, "test_set": test_set, "metrics": dict(metrics), "command": command}


def write_results(rows: Sequence[Mapping[str, Any]], directory: Path) -> None:
    write_json(directory / "results.json", {"rows": rows})
    write_text(directory / "table.md", format_table(rows))


def save_figure(figure: Any, path: Path) -> None:
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=100)


def write_report(
    curves: Mapping[tuple[str, str], Sequence[Trials]], rates: Sequence[float], command: str, directory: Path
) -> None:
    """For each (system, test set): results.json, table.md, keywords.md with a row for each keyword, and det.png."""
    rows = [result_row(*names, measure(keywords, rates), command) for names, keywords in curves.items()]
    by_keyword = [
        result_row(system, f"{test_set}: {keyword.keyword}", measure([keyword], rates), command)
        for (system, test_set), keywords in curves.items()
        for keyword in keywords
    ]
    write_results(rows, directory)
    write_json(directory / "keywords.json", {"rows": by_keyword})
    write_text(directory / "keywords.md", format_table(by_keyword))
    plot_det({", ".join(names): keywords for names, keywords in curves.items()}, directory / "det.png")


def format_table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Markdown that also reads well in a terminal, with each note once below it."""
    names = dict.fromkeys(name for row in rows for name in row["metrics"])
    columns = [name for name in names if name != "notes" and not name.endswith(" interval")]
    cells = [["system", "test set", *columns]]
    cells += [
        [row["system"], row["test_set"], *(format_cell(row["metrics"], name) for name in columns)] for row in rows
    ]
    notes = dict.fromkeys(note for row in rows for note in row["metrics"].get("notes", ()))
    return markdown_table(cells) + "".join(f"\nNote: {note}.\n" for note in notes)


def markdown_table(cells: Sequence[Sequence[str]]) -> str:
    escaped = [[cell.replace("|", "\\|").replace("<", "\\<") for cell in line] for line in cells]
    widths = [max(3, *map(len, column)) for column in zip(*escaped, strict=True)]
    escaped.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in escaped)


def format_cell(metrics: Mapping[str, Any], name: str) -> str:
    value = metrics.get(name, "")
    if isinstance(value, float):
        digits = 1 if "miss" in name or value >= 10 else 3 if name in FINE_METRICS else 2
        value = f"{value:.{digits}f}"
    if interval := metrics.get(f"{name} interval"):
        return f"{value} ({interval[0]:.1f}-{interval[1]:.1f})"
    return str(value)


def plot_det(curves: Mapping[str, Sequence[Trials]], path: Path) -> None:
    from matplotlib.figure import Figure  # slow to import

    figure = Figure(figsize=(7.5, 5), layout="constrained")
    axes = figure.subplots()
    lines = []
    for index, keywords in enumerate(curves.values()):
        lowest = 0.5 / max(keyword.hours for keyword in keywords)  # below one false alarm the curve is flat
        rates = np.geomspace(lowest, max(20, 50 * lowest), 200)
        style = ("-", "--", ":")[index // 10 % 3]  # there are ten colours
        lines += axes.step(rates, mean_miss_percent(keywords, rates), linestyle=style, where="post")
    axes.set(xscale="log", ylim=(0, None), xlabel="False alarms per hour, for each keyword", ylabel="False rejects (%)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(which="both", alpha=0.3)
    axes.legend(lines, [label.replace("$", r"\$") for label in curves], fontsize="small")
    save_figure(figure, path)
