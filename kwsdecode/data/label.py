"""Transcribe short untranscribed English clips with Whisper."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import read_audio, speech_span

WINDOW_SECONDS = 29.0
WINDOWS_PER_BATCH = 12
MOST_TOKENS = 140
SECONDS_PER_TIMESTAMP = 0.02
SLACK_SECONDS = 0.6


@dataclass
class Clip:
    path: Path
    samples: np.ndarray
    text: str = ""
    log_probabilities: list[float] = field(default_factory=list)
    straddled: bool = False  # a sentence ran over from or into a neighbour, so its words cannot be assigned


def label_clips(paths: list[Path], output: Path, model_name: str) -> Iterator[int]:
    """Append {audio, text, confidence} lines to `output`, skipping clips that it has. Yields how many are done."""
    lines = output.read_text(encoding="utf-8").split("\n")[:-1] if output.exists() else []
    if output.exists():  # a killed run can leave half a line
        with output.open("r+b") as file:
            file.truncate(sum(len(line.encode()) + 1 for line in lines))
    done = {json.loads(line)["audio"] for line in lines}
    processor = WhisperProcessor.from_pretrained(model_name)
    # On a CPU in bf16, eager attention is several times faster than the fused kernel.
    model = WhisperForConditionalGeneration.from_pretrained(
        model_name, dtype=torch.bfloat16, attn_implementation="eager"
    ).eval()
    windows = _windows([path.resolve() for path in paths if str(path.resolve()) not in done])
    while batch := list(islice(windows, WINDOWS_PER_BATCH)):
        for window, (tokens, scores) in zip(batch, _transcribe(model, processor, batch), strict=True):
            _share_out(window, tokens, scores, processor)
        with output.open("a", encoding="utf-8") as file:
            for clip in (clip for window in batch for clip in window):
                usable = clip.log_probabilities and not clip.straddled
                confidence = float(np.exp(np.mean(clip.log_probabilities))) if usable else 0.0
                print(
                    json.dumps({"audio": str(clip.path), "text": clip.text.strip(), "confidence": confidence}),
                    file=file,
                )
                done.add(str(clip.path))
        yield len(done)


def _windows(paths: list[Path]) -> Iterator[list[Clip]]:
    """Whisper costs the same for 3 seconds as for 30, so several clips share each window."""
    window: list[Clip] = []
    for path in paths:
        samples = read_audio(path)
        samples = samples[speech_span(samples, margin_seconds=0.2)]
        if window and sum(len(clip.samples) for clip in window) + len(samples) > WINDOW_SECONDS * SAMPLE_RATE:
            yield window
            window = []
        window.append(Clip(path, samples * 0.5 / np.abs(samples).max(initial=1e-6)))
    if window:
        yield window


@torch.inference_mode()
def _transcribe(
    model: WhisperForConditionalGeneration, processor: WhisperProcessor, windows: list[list[Clip]]
) -> list[tuple[list[int], list[float]]]:
    """Greedy tokens and their log probabilities. `generate` would re-encode each window's tail, doubling the cost."""
    audio = [np.concatenate([clip.samples for clip in window]) for window in windows]
    features = processor(audio, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features.bfloat16()
    encoded = torch.cat([model.get_encoder()(one).last_hidden_state for one in features.split(1)])
    prompt = processor.tokenizer.convert_tokens_to_ids(
        ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|0.00|>"]
    )
    latest, cache = torch.tensor([prompt] * len(windows)), None
    tokens: list[torch.Tensor] = []
    scores: list[torch.Tensor] = []
    ended = torch.zeros(len(windows), dtype=torch.bool)
    while len(tokens) < MOST_TOKENS and not ended.all():
        step = model(encoder_outputs=(encoded,), decoder_input_ids=latest, cache=cache, use_cache=True)
        log_probabilities = step.logits[:, -1].float().log_softmax(-1)
        times = log_probabilities[:, prompt[-1] :]
        best_time = times.argmax(-1) + prompt[-1]
        times[torch.arange(len(windows)), best_time - prompt[-1]] = times.logsumexp(-1)  # nearby times vote together
        score, token = log_probabilities.max(-1)
        ended |= token == processor.tokenizer.eos_token_id
        tokens.append(token.masked_fill(ended, processor.tokenizer.eos_token_id))
        scores.append(score)
        latest, cache = token[:, None], step.past_key_values
    return list(zip(torch.stack(tokens, 1).tolist(), torch.stack(scores, 1).tolist(), strict=True))


def _share_out(window: list[Clip], tokens: list[int], scores: list[float], processor: WhisperProcessor) -> None:
    """Give each timed stretch of text to the clip that it lies in."""
    edges = np.cumsum([0] + [len(clip.samples) / SAMPLE_RATE for clip in window])
    first_timestamp = processor.tokenizer.convert_tokens_to_ids("<|0.00|>")
    start, pending = 0.0, []
    for index, token in enumerate(tokens):
        if token < processor.tokenizer.eos_token_id:
            pending.append(index)
        elif token >= first_timestamp:
            end = (token - first_timestamp) * SECONDS_PER_TIMESTAMP
            if pending:
                overlaps = np.minimum(edges[1:], end) - np.maximum(edges[:-1], start)
                owner = window[int(overlaps.argmax())]
                owner.text += processor.tokenizer.decode([tokens[i] for i in pending])
                owner.log_probabilities += [scores[i] for i in pending]
                if (overlaps > SLACK_SECONDS).sum() > 1:
                    for touched in np.flatnonzero(overlaps > SLACK_SECONDS):
                        window[touched].straddled = True
            start, pending = end, []
