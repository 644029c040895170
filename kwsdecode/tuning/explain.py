"""A picture of why a keyword was or was not found."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kwsdecode.audio import INT16_SCALE, SAMPLE_RATE
from kwsdecode.audio.fbank import WINDOW_SAMPLES, fbank
from kwsdecode.audio.files import read_audio
from kwsdecode.audio.source import Source
from kwsdecode.decode.search.frames import posteriors_of
from kwsdecode.decode.spotter import Spotter
from kwsdecode.decode.stream import Detection
from kwsdecode.errors import require
from kwsdecode.lang.keyword import Keyword
from kwsdecode.lang.units import SILENCE
from kwsdecode.runtime import FRAME_SECONDS
from kwsdecode.scoring.report import save_figure

MOST_SECONDS = 60
MOST_KEYWORDS = 8
LOWEST_SCORE = -4
COLOURS = {"found": "tab:green", "too weak": "tab:gray", "a part was not heard": "tab:orange"}


def explain(spotter: Spotter, audio: Source, picture: Path) -> None:
    """Draw the spectrogram, then for each keyword its units' smoothed posteriors and its hypotheses' scores."""
    require(not spotter.templates, "--explain draws only typed keywords")
    require(len(spotter.keywords) <= MOST_KEYWORDS, f"--explain draws at most {MOST_KEYWORDS} keywords")
    samples = read_audio(replace(audio, duration=min(audio.duration or np.inf, MOST_SECONDS + 1)))
    short = len(samples) <= MOST_SECONDS * SAMPLE_RATE
    require(short, f"{audio.name}: --explain draws at most {MOST_SECONDS} seconds; cut out a part")
    detections = spotter.process_file(audio)
    hypotheses = spotter.unthresholded(guarded=False).process_file(audio)
    posteriors = _smoothed_posteriors(spotter, samples)

    seconds = len(samples) / SAMPLE_RATE
    count = len(spotter.keywords)
    figure = Figure(figsize=(min(6 + seconds, 24), 2 + 3.6 * count), layout="constrained")
    spectrogram, *panels = figure.subplots(1 + 2 * count, sharex=True, height_ratios=[1.6] + [2, 1.3] * count)
    _draw_spectrogram(spectrogram, samples, audio.id)
    for n, keyword in enumerate(spotter.keywords):
        own = [hypothesis for hypothesis in hypotheses if hypothesis.keyword == keyword.text]
        _draw_posteriors(panels[2 * n], keyword, posteriors, spotter.model.units.names)
        _draw_scores(panels[2 * n + 1], own, detections, spotter.thresholds[n])
    panels[-1].set(xlabel="seconds", xlim=(0, seconds))
    save_figure(figure, picture)


def _smoothed_posteriors(spotter: Spotter, samples: np.ndarray) -> np.ndarray:
    """[units, frames], smoothed as they are for a detection's confidence."""
    frames = spotter.settings.smoothing_frames
    posteriors = posteriors_of(spotter.model.outputs(samples)[:, -1], spotter.model.topology)
    return np.array([np.convolve(unit, np.ones(frames) / frames)[: len(unit)] for unit in posteriors.T])


def _draw_spectrogram(axes: Axes, samples: np.ndarray, title: str) -> None:
    features = fbank(np.pad(samples, (0, WINDOW_SAMPLES)) * INT16_SCALE).clip(min=0)
    axes.imshow(features.T, origin="lower", aspect="auto", extent=(0, len(samples) / SAMPLE_RATE, 0, 1), cmap="magma")
    axes.set(yticks=[], ylabel="mel bands")
    axes.set_title(title, parse_math=False)


def _draw_posteriors(axes: Axes, keyword: Keyword, posteriors: np.ndarray, unit_names: Sequence[str]) -> None:
    units = [*keyword.first_spelling, SILENCE]
    extent = (0, posteriors.shape[1] * FRAME_SECONDS, len(units) - 0.5, -0.5)
    axes.imshow(posteriors[units], aspect="auto", extent=extent, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    axes.set_yticks(range(len(units)), [unit_names[unit] for unit in units], fontsize="small")
    axes.set_title(f"{keyword.text}: smoothed posteriors", loc="left", parse_math=False)


def _draw_scores(axes: Axes, hypotheses: list[Detection], detections: list[Detection], threshold: float) -> None:
    """A bar for each hypothesis, coloured by whether it was reported and, if not, why."""
    for hypothesis in hypotheses:
        if hypothesis in detections:
            verdict = "found"
        elif hypothesis.score < threshold:
            verdict = "too weak"
        else:
            verdict = "a part was not heard"
        label = None if verdict in axes.get_legend_handles_labels()[1] else verdict
        height = max(hypothesis.score, LOWEST_SCORE)
        axes.plot([hypothesis.start, hypothesis.end], [height, height], lw=4, color=COLOURS[verdict], label=label)
    axes.axhline(threshold, color="tab:red", linestyle="--", label="threshold")
    axes.set(ylabel="score", ylim=(LOWEST_SCORE - 0.3, max(threshold + 1, axes.get_ylim()[1])))
    axes.legend(loc="lower right", fontsize="small", ncols=4)
