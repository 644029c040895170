"""Print, as JSON, the words that Whisper base hears in each WAV file of a folder: int8, greedy, on one thread."""

import json
import re
import sys
import tempfile
import time
from pathlib import Path

import soundfile
from ctranslate2.converters import TransformersConverter
from faster_whisper import WhisperModel

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        TransformersConverter("openai/whisper-base", copy_files=["tokenizer.json"]).convert(folder, force=True)
        model = WhisperModel(folder, device="cpu", compute_type="int8", cpu_threads=1)
    words = {}
    began = time.process_time()
    for path in sorted(Path(sys.argv[1]).glob("*.wav")):
        segments, _ = model.transcribe(soundfile.read(path, dtype="float32")[0], "en", beam_size=1, temperature=0)
        words[path.name] = re.findall(r"[a-z']+", " ".join(segment.text for segment in segments).lower())
    print(json.dumps({"words": words, "cpu_seconds": time.process_time() - began}))
