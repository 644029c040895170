"""A Spotter that listens through a front end, or says who spoke each keyword, or both."""

from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

from kwsdecode.decode.spotter import Spotter
from kwsdecode.decode.stream import Stream
from kwsdecode.errors import require
from kwsdecode.runtime.stream import FRAME_SAMPLES
from kwsdecode.voices.front_end import FrontEnd
from kwsdecode.voices.streams import EnhancedStream, NamingStream, Recogniser
from kwsdecode.voices.voice import Voice


class VoiceSpotter(Spotter):
    """A Spotter, with all of its arguments, that can also name speakers and listen through a front end.

    It personalises, but it does not authenticate: a recording of a voice fools it.

    voices: each detection's `speaker` is the name of the one that said it, or None.
    only_voices: drop the detections that none of them said.
    least_similarity: the cosine at which a voice is recognised; by default, that of the equal error rate.
    voice_model: an ONNX file from recipes/target_speaker; by default the bundled one.
    front_end: the audio goes through this first.
    """

    def __init__(
        self,
        *arguments: Any,
        voices: Iterable[Voice] = (),
        only_voices: bool = False,
        least_similarity: float | None = None,
        voice_model: str | Path | None = None,
        front_end: FrontEnd | None = None,
        **options: Any,
    ) -> None:
        voices = list(voices)
        require(all(isinstance(voice, Voice) for voice in voices), "`voices` takes a list of Voice.load(path)")
        require(bool(voices) or not only_voices, "to ignore everyone else, give at least one voice")
        fits = least_similarity is None or (isinstance(least_similarity, Real) and -1 <= least_similarity <= 1)
        require(fits, f"the least similarity is a cosine, from -1 to 1, not {least_similarity!r}")
        recogniser = Recogniser(voices, voice_model, least_similarity) if voices else None
        self.front_end = front_end
        super().__init__(*arguments, extension=VoiceExtension(recogniser, only_voices, front_end), **options)


class VoiceExtension:
    """Puts a front end before a Spotter's search and speaker names after it. Either may be absent."""

    def __init__(self, recogniser: Recogniser | None, only_voices: bool, front_end: FrontEnd | None) -> None:
        self._recogniser = recogniser
        self._only_voices = only_voices
        self._front_end = front_end
        self.speakers: Sequence[str] = recogniser.names if recogniser else []
        self.most_delay_seconds = front_end.most_delay_seconds if front_end else 0.0
        self.memory_seconds = front_end.memory_seconds if front_end else 0.0

    def describe(self) -> dict[str, Any]:
        voices = None
        if self._recogniser:
            embeddings = self._recogniser.embeddings.round(3).tolist()
            voices = [embeddings, self._only_voices, self._recogniser.least_similarity]
        return {"voices": voices, "front_end": self._front_end and self._front_end.describe()}

    def wrap(self, stream: Stream, spotter: Spotter) -> Stream:
        if self._recogniser:
            kept_seconds = spotter.memory_seconds + spotter.most_delay_seconds + 1
            lookahead_samples = spotter.model.network.lookahead_frames * FRAME_SAMPLES
            stream = NamingStream(stream, self._recogniser, self._only_voices, kept_seconds, lookahead_samples)
        if self._front_end:
            _require_audible(spotter, self._front_end.keywords)
            stream = EnhancedStream(stream, self._front_end)
        return stream


def _require_audible(spotter: Spotter, kept: Sequence[str]) -> None:
    """A front end that lists keywords silences all other speech, so the Spotter's keywords must be among them."""
    audible = {" ".join(spotter.units.words(text)) for text in kept}
    for keyword in spotter.keywords if kept else ():
        message = f"the front end would silence '{keyword.text}'; it keeps only: {', '.join(kept)}"
        require(" ".join(spotter.units.words(keyword.text)) in audible, message)
