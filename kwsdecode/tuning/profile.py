"""Where a detector's time goes on a recording, and how late it reports."""

import resource
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import read_blocks
from kwsdecode.decode.spotter import Spotter
from kwsdecode.errors import require
from kwsdecode.kernels.stopwatch import Stopwatch
from kwsdecode.runtime import FRAME_SECONDS
from kwsdecode.scoring.report import markdown_table, save_figure

WARM_UP_SECONDS = 2
READING = "reading"
REST = "Python and the rest"

Profile = dict[str, dict[str, Any]]  # "parts" has the seconds spent in each part, and "summary" the overall figures


@dataclass
class Run:
    """What was measured while a Spotter heard a file in chunks."""

    samples: int = 0
    reading_seconds: float = 0.0
    chunk_seconds: list[float] = field(default_factory=list)  # that each chunk took
    latency_seconds: list[float] = field(default_factory=list)  # from each detection's end to its report
    active_states: list[tuple[int, int]] = field(default_factory=list)  # of the filler and keywords, after each chunk


def profile(spotter: Spotter, audio: Path, chunk_samples: int) -> Profile:
    """Hear the file twice: as users would, for the summary, and with stopwatches in the kernels, for the parts."""
    plain = _listen(spotter.clone(), audio, chunk_samples)
    watch = Stopwatch()
    timed = _listen(spotter.clone(watch), audio, chunk_samples, watch)
    parts = watch.seconds()
    parts = {READING: timed.reading_seconds, **parts, REST: sum(timed.chunk_seconds) - sum(parts.values())}
    audio_seconds = plain.samples / SAMPLE_RATE
    busy_seconds = sum(plain.chunk_seconds)
    network = spotter.model.network
    filler_states, keyword_states = np.mean(timed.active_states, axis=0)
    summary = {
        "audio seconds": audio_seconds,
        "real-time factor": busy_seconds / audio_seconds,
        "times real time": audio_seconds / busy_seconds,
        **_percentiles("time per chunk", "µs", np.multiply(plain.chunk_seconds, 1e6), (50, 99)),
        "detections": len(plain.latency_seconds),
        **_percentiles("latency", "ms", np.multiply(plain.latency_seconds, 1e3), (50, 95)),
        "active filler states": float(filler_states),
        "active keyword states": float(keyword_states),
        "parameters": network.parameters,
        "multiply-adds per second (millions)": network.multiply_adds / FRAME_SECONDS / 1e6,
        "peak memory (MB)": peak_megabytes(),
    }
    return {"parts": parts, "summary": summary}


def _listen(spotter: Spotter, audio: Path, chunk_samples: int, watch: Stopwatch | None = None) -> Run:
    for dtype in (np.int16, np.float32):  # so that every kernel is loaded, and the weights are in the cache
        spotter.process(np.zeros(WARM_UP_SECONDS * SAMPLE_RATE, dtype))
    spotter.reset()
    if watch:
        watch.clear()
    run = Run()
    for chunk in chunked(_timed(read_blocks(audio), run), chunk_samples):
        began = time.perf_counter()
        detections = spotter.process(chunk)
        took = time.perf_counter() - began
        run.chunk_seconds.append(took)
        run.samples += len(chunk)
        run.latency_seconds += [run.samples / SAMPLE_RATE + took - detection.end for detection in detections]
        if watch:
            run.active_states.append(spotter.decoder.search.active_states())
    require(run.samples > 0, f"{audio}: this file holds no samples")
    return run


def _timed(blocks: Iterator[np.ndarray], run: Run) -> Iterator[np.ndarray]:
    began = time.perf_counter()
    for block in blocks:
        run.reading_seconds += time.perf_counter() - began
        yield block
        began = time.perf_counter()


def chunked(blocks: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """Cut blocks of any length into chunks of `size` samples. The last may be shorter."""
    rest = None
    for block in blocks:
        joined = block if rest is None else np.concatenate([rest, block])
        whole = len(joined) // size * size
        yield from joined[:whole].reshape(-1, size)
        rest = joined[whole:]
    if rest is not None and len(rest):
        yield rest


def _percentiles(name: str, unit: str, values: np.ndarray, ranks: tuple[int, ...]) -> dict[str, float | None]:
    return {f"{name}, p{rank} ({unit})": float(np.percentile(values, rank)) if len(values) else None for rank in ranks}


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def _part_names(profiles: Mapping[str, Profile]) -> list[str]:
    """The parts of all the profiles, in the order of the work, with every model's layers together."""
    names = list(dict.fromkeys(name for each in profiles.values() for name in each["parts"]))
    stages = [name.partition(":")[0] for name in names]
    return sorted(names, key=lambda name: stages.index(name.partition(":")[0]))


def format_profiles(profiles: Mapping[str, Profile]) -> str:
    """Two Markdown tables, of the parts and of the summaries, with a column for each profile."""

    def cell(parts: dict[str, float], prefix: str) -> str:
        own = [seconds for name, seconds in parts.items() if name.startswith(prefix)]
        return f"{sum(own) * 1e3:9.2f} ms {sum(own) / sum(parts.values()):6.1%}" if own else ""

    names = _part_names(profiles)
    names.insert(next(n for n, name in enumerate(names) if name.startswith("network")), "network")
    parts = [[name.replace("network:", " "), *(cell(p["parts"], name) for p in profiles.values())] for name in names]
    summaries = [each["summary"] for each in profiles.values()]
    summary = [[name, *(_figure(each[name]) for each in summaries)] for name in summaries[0]]
    return markdown_table([["part", *profiles], *parts]) + "\n" + markdown_table([["measure", *profiles], *summary])


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def plot_profiles(profiles: Mapping[str, Profile], path: Path) -> None:
    from matplotlib.figure import Figure  # slow to import

    names = _part_names(profiles)
    height = 0.8 / len(profiles)
    figure = Figure(figsize=(8, 1.5 + 0.24 * len(names)), layout="constrained")
    axes = figure.subplots()
    bars = []
    for n, each in enumerate(profiles.values()):
        costs = [each["parts"].get(name, 0) / each["summary"]["audio seconds"] * 1e6 for name in names]
        bars.append(axes.barh(np.arange(len(names)) - 0.4 + (n + 0.5) * height, costs, height))
    axes.set_yticks(range(len(names)), names, fontsize="small")
    axes.set(xlabel="µs for each second of audio", ylim=(len(names) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    axes.legend(bars, [label.replace("$", r"\$") for label in profiles], fontsize="small")
    save_figure(figure, path)
