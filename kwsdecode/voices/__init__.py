"""Who is speaking: voices, front ends that keep one talker, and diarisation. All run through onnxruntime."""

from pathlib import Path

PRETRAINED = Path(__file__).parent / "pretrained"
