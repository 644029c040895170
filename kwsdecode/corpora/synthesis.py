"""Synthesised speech from eSpeak NG, through the C interface of the library that `espeakng-loader` ships."""

import ctypes
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import espeakng_loader
import numpy as np
import soundfile
import soxr

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.errors import InputError
from kwsdecode.storage import write_text

VOICES = tuple(
    f"en-us+{variant}" for variant in "m1 f1 m2 f2 m3 f3 m4 f4 m5 f5 m6 m7 klatt klatt2 klatt3 klatt4".split()
)
# From speak_lib.h.
AUDIO_OUTPUT_SYNCHRONOUS, POS_CHARACTER, CHARS_UTF8, RATE, PITCH = 2, 1, 1, 1, 3
CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.c_void_p)


@cache
def _engine() -> tuple[Any, int]:
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    return library, library.espeak_Initialize(AUDIO_OUTPUT_SYNCHRONOUS, 0, espeakng_loader.get_data_path().encode(), 0)


def speak_at_random(text: str, voice: str, rng: np.random.Generator) -> np.ndarray:
    """Float samples at SAMPLE_RATE, at a random pace and pitch."""
    library, rate = _engine()
    if library.espeak_SetVoiceByName(voice.encode()):
        raise InputError(f"eSpeak NG has no voice '{voice}'")
    library.espeak_SetParameter(RATE, int(rng.integers(130, 190)), 0)
    library.espeak_SetParameter(PITCH, int(rng.integers(35, 65)), 0)
    pieces = [np.zeros(0, np.int16)]

    @CALLBACK
    def receive(samples: Any, count: int, _events: Any) -> int:
        if count:
            pieces.append(np.ctypeslib.as_array(samples, (count,)).copy())
        return 0

    library.espeak_SetSynthCallback(receive)
    encoded = text.encode()
    library.espeak_Synth(encoded, ctypes.c_size_t(len(encoded) + 1), 0, POS_CHARACTER, 0, CHARS_UTF8, None, None)
    return soxr.resample(np.concatenate(pieces) / np.float32(40000), rate, SAMPLE_RATE)


def synthesise_words(vocabulary: Sequence[str], clips: int, directory: Path) -> None:
    """WORD/VOICE_NUMBER.wav, with each word said alone and as often as the others."""
    rng = np.random.default_rng(0)
    for index in range(clips):
        word, voice = vocabulary[index % len(vocabulary)], VOICES[index // len(vocabulary) % len(VOICES)]
        (folder := directory / re.sub(r"\W", "_", word)).mkdir(exist_ok=True)
        samples = np.pad(speak_at_random(word, voice, rng), SAMPLE_RATE // 5)
        soundfile.write(folder / f"{voice.partition('+')[2]}_{index}.wav", samples, SAMPLE_RATE)


def synthesise_corpus(vocabulary: Sequence[str], utterances: int, directory: Path) -> None:
    """A Kaldi data directory of random word strings, with each voice as a speaker."""
    rng = np.random.default_rng(0)
    tables = dict.fromkeys(("wav.scp", "text", "utt2spk"), "")
    for index in range(utterances):
        voice, text = VOICES[index % len(VOICES)], " ".join(rng.choice(vocabulary, rng.integers(2, 7)))
        samples = speak_at_random(text, voice, rng)
        soundfile.write(directory / f"{index:05d}.wav", np.pad(samples, SAMPLE_RATE // 5), SAMPLE_RATE)
        for table, value in zip(tables, (f"{index:05d}.wav", text, voice), strict=True):
            tables[table] += f"{index:05d} {value}\n"
    for table, content in tables.items():
        write_text(directory / table, content)
