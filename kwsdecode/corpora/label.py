"""Transcribe short untranscribed clips with a pretrained CTC model."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCTC, AutoProcessor

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import read_audio, speech_span

CLIPS_PER_ROUND = 64  # are sorted by length, so that a batch needs little padding
BATCH_SECONDS = 30


def label_clips(paths: list[Path], output: Path, model_name: str) -> Iterator[int]:
    """Append {audio, text, confidence} lines to `output`, skipping clips that it has. Yields how many are done."""
    lines = output.read_text(encoding="utf-8").split("\n")[:-1] if output.exists() else []
    if output.exists():  # a killed run can leave half a line
        with output.open("r+b") as file:
            file.truncate(sum(len(line.encode()) + 1 for line in lines))
    done = {json.loads(line)["audio"] for line in lines}
    pending = [path.resolve() for path in paths if str(path.resolve()) not in done]
    recogniser = Recogniser(model_name)
    for first in range(0, len(pending), CLIPS_PER_ROUND):
        chosen = pending[first : first + CLIPS_PER_ROUND]
        labels = recogniser.transcribe([_trimmed(path) for path in chosen])
        with output.open("a", encoding="utf-8") as file:
            for path, (text, confidence) in zip(chosen, labels, strict=True):
                print(json.dumps({"audio": str(path), "text": text, "confidence": confidence}), file=file)
        yield len(done) + first + len(chosen)


def _trimmed(path: Path) -> np.ndarray:
    samples = read_audio(path)
    samples = samples[speech_span(samples, margin_seconds=0.2)]
    samples = np.pad(samples, (0, max(0, SAMPLE_RATE // 2 - len(samples))))  # a model needs a few frames
    return samples * 0.5 / np.abs(samples).max(initial=1e-6)


class Recogniser:
    def __init__(self, name: str) -> None:
        self._processor = AutoProcessor.from_pretrained(name)
        # On a CPU in bf16, eager attention is several times faster than the fused kernel.
        self._model = AutoModelForCTC.from_pretrained(name, dtype=torch.bfloat16, attn_implementation="eager").eval()

    def transcribe(self, clips: list[np.ndarray]) -> list[tuple[str, float]]:
        """Each clip's text, and the geometric mean of its tokens' probabilities."""
        labels: dict[int, tuple[str, float]] = {}
        longest_first = sorted(range(len(clips)), key=lambda n: -len(clips[n]))
        while longest_first:
            size = max(1, BATCH_SECONDS * SAMPLE_RATE // len(clips[longest_first[0]]))
            batch, longest_first = longest_first[:size], longest_first[size:]
            labels.update(zip(batch, self._transcribe_batch([clips[n] for n in batch]), strict=True))
        return [labels[n] for n in range(len(clips))]

    @torch.inference_mode()
    def _transcribe_batch(self, clips: list[np.ndarray]) -> Iterator[tuple[str, float]]:
        inputs: Any = self._processor(audio=clips, sampling_rate=SAMPLE_RATE, padding=True, return_tensors="pt")
        log_probabilities = self._model(**inputs.to(torch.bfloat16)).logits.float().log_softmax(-1)
        for clip, rows in zip(clips, log_probabilities, strict=True):
            unpadded = -(-len(rows) * len(clip) // max(map(len, clips)))
            scores, tokens = rows[:unpadded].max(-1)
            spoken = scores[tokens != self._model.config.pad_token_id]  # the padding token is CTC's blank
            text = self._processor.batch_decode(tokens[None])[0].strip()
            yield text, float(spoken.mean().exp()) if len(spoken) else 0.0
