"""Run a detector on the benchmarks, and tabulate its misses."""

from collections.abc import Sequence
from pathlib import Path

from kwsdecode.decode.batch import detections_of
from kwsdecode.decode.spotter import Spotter
from kwsdecode.parallel import Pool
from kwsdecode.recipes.benchmark.search import search_trials
from kwsdecode.scoring.det import at_default_rate, measure
from kwsdecode.scoring.report import plot_det, result_row, write_results
from kwsdecode.scoring.test_set import TestSet

WAKE_RATES = (1.0, 0.5)  # false alarms per hour, for each keyword
SEARCH_RATES = (0.5, 0.1)
LENIENT_RATE = 20  # low enough a threshold for every rate above, and for the plot


def write_benchmark_report(
    wake: Path, searches: Sequence[Path], model: Path | None, pool: Pool, command: str, directory: Path
) -> None:
    """results.json, table.md and det.png."""
    system = model.name if model else "bundled model"
    rows = []
    curves = {}
    for folder in (wake, *searches):
        test_set = TestSet.read(folder)
        spotter = Spotter(test_set.keywords, LENIENT_RATE, model=model)
        found = detections_of(spotter, test_set.recordings, pool)
        if folder == wake:
            trials = test_set.score(test_set.keywords, found)
            metrics = measure(trials, WAKE_RATES) | {f"{t.keyword} miss@1": float(t.miss_percent(1)) for t in trials}
        else:
            trials = [search_trials(test_set, found)]
            metrics = measure(trials, SEARCH_RATES) | {"keywords": len(test_set.keywords), "hours": test_set.hours}
        default_threshold = Spotter(test_set.keywords[:1], model=spotter.model).thresholds[0]
        rows.append(result_row(system, test_set.name, metrics | at_default_rate(trials, default_threshold), command))
        curves[test_set.name] = trials
    write_results(rows, directory)
    plot_det(curves, directory / "det.png")
