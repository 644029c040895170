"""A picture of why a keyword was or was not found."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kwsdecode.audio import INT16_SCALE, SAMPLE_RATE
from kwsdecode.audio.fbank import fbank
from kwsdecode.audio.files import read_audio
from kwsdecode.audio.source import Source
from kwsdecode.decode.search.frames import posteriors_of
from kwsdecode.decode.spotter import Spotter
from kwsdecode.errors import require
from kwsdecode.lang.units import SILENCE
from kwsdecode.runtime import FRAME_SECONDS
from kwsdecode.scoring.report import save_figure

MOST_SECONDS, MOST_KEYWORDS = 60, 8
LOWEST_SCORE = -4
COLOURS = {"found": "tab:green", "too weak": "tab:gray", "a part was not heard": "tab:orange"}


def explain(spotter: Spotter, audio: Source, picture: Path) -> None:
    """The spectrogram, then for each keyword its units' smoothed posteriors and its hypotheses' scores."""
    require(not spotter.templates, "--explain draws only typed keywords")
    require(len(spotter.keywords) <= MOST_KEYWORDS, f"--explain draws at most {MOST_KEYWORDS} keywords")
    samples = read_audio(replace(audio, duration=min(audio.duration or np.inf, MOST_SECONDS + 1)))
    short = len(samples) <= MOST_SECONDS * SAMPLE_RATE
    require(short, f"{audio.name}: --explain draws at most {MOST_SECONDS} seconds; cut out a part")
    thresholds = spotter.thresholds
    detections = spotter.process_file(audio)
    hypotheses = spotter.unthresholded(guarded=False).process_file(audio)

    names, frames = spotter.model.units.names, spotter.settings.smoothing_frames
    posteriors = posteriors_of(spotter.model.outputs(samples)[:, -1], spotter.model.topology)
    smoothed = np.array([np.convolve(unit, np.ones(frames) / frames)[: len(unit)] for unit in posteriors.T])
    seconds = len(samples) / SAMPLE_RATE
    figure = Figure(figsize=(min(6 + seconds, 24), 2 + 3.6 * len(thresholds)), layout="constrained")
    spectrogram, *panels = figure.subplots(
        1 + 2 * len(thresholds), sharex=True, height_ratios=[1.6] + [2, 1.3] * len(thresholds)
    )
    features = fbank(np.pad(samples, (0, 400)) * INT16_SCALE).clip(min=0)
    spectrogram.imshow(features.T, origin="lower", aspect="auto", extent=(0, seconds, 0, 1), cmap="magma")
    spectrogram.set(yticks=[], ylabel="mel bands")
    spectrogram.set_title(audio.id, parse_math=False)
    for keyword, threshold, heat, scores in zip(spotter.keywords, thresholds, panels[::2], panels[1::2], strict=True):
        units = [*keyword.first_spelling, SILENCE]
        extent = (0, len(posteriors) * FRAME_SECONDS, len(units) - 0.5, -0.5)
        heat.imshow(
            smoothed[units], aspect="auto", extent=extent, cmap="Blues", vmin=0, vmax=1, interpolation="nearest"
        )
        heat.set_yticks(range(len(units)), [names[unit] for unit in units], fontsize="small")
        heat.set_title(f"{keyword.text}: smoothed posteriors", loc="left", parse_math=False)
        for h in (h for h in hypotheses if h.keyword == keyword.text):
            verdict = "found" if h in detections else "too weak" if h.score < threshold else "a part was not heard"
            label = None if verdict in scores.get_legend_handles_labels()[1] else verdict
            scores.plot([h.start, h.end], [max(h.score, LOWEST_SCORE)] * 2, lw=4, color=COLOURS[verdict], label=label)
        scores.axhline(threshold, color="tab:red", linestyle="--", label="threshold")
        scores.set(ylabel="score", ylim=(LOWEST_SCORE - 0.3, max(threshold + 1, scores.get_ylim()[1])))
        scores.legend(loc="lower right", fontsize="small", ncols=4)
    panels[-1].set(xlabel="seconds", xlim=(0, seconds))
    save_figure(figure, picture)
