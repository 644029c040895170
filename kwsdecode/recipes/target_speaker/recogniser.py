"""Timed words from a pretrained CTC recogniser, to test word-level diarisation on text with real errors."""

import numpy as np
import torch
from transformers import AutoModelForCTC, AutoProcessor

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.train.task import Task
from kwsdecode.voices.diariser import Word


class Recogniser:
    def __init__(self, name: str) -> None:
        self._processor = AutoProcessor.from_pretrained(name)
        self._model = AutoModelForCTC.from_pretrained(name).eval()

    @torch.inference_mode()
    def words(self, samples: np.ndarray) -> list[Word]:
        with Task.autocast():
            logits = self._model(**self._processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")).logits[0]
        seconds = self._model.config.inputs_to_logits_ratio / SAMPLE_RATE
        found = self._processor.tokenizer.decode(logits.argmax(-1), output_word_offsets=True).word_offsets
        times = ((float(x["start_offset"] * seconds), float(x["end_offset"] * seconds)) for x in found)
        return [Word(x["word"].lower(), *span) for x, span in zip(found, times, strict=True)]
