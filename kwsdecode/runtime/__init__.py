"""The model bundle and the streaming int8 network."""

from pathlib import Path

PRETRAINED = Path(__file__).parent.parent / "pretrained"
SUBSAMPLING = 3  # feature frames to each output frame
FRAME_SECONDS = 0.03
SKIP_SCALE = 0.66
