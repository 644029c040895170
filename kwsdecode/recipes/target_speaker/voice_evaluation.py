"""How often a voice model takes one word for the wrong speaker's, with enrolment and test from different recordings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.levels import at_level
from kwsdecode.corpora.clips import grouped
from kwsdecode.corpora.store import Utterance
from kwsdecode.errors import require
from kwsdecode.recipes.ranking import equal_error_rate
from kwsdecode.recipes.target_speaker.settings import TalkerData
from kwsdecode.recipes.target_speaker.speakers import ENROLLED_CLIPS, MIN_SPEAKERS, Speaker, tested_speakers
from kwsdecode.scoring.det import percent
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.scenes import AugmentSettings
from kwsdecode.simulate.surroundings import SPEECH_RMS, surround
from kwsdecode.voices.embedding import VOICE_FILE, Embedder
from kwsdecode.voices.voice import MARGIN_SAMPLES

MAX_WORDS = 40  # of each speaker
MIN_WORD_SECONDS = 0.4  # of a word in running speech that stands for a keyword
MAX_SHARED_WORDS = 10
HARSH = AugmentSettings(noise_share=1, snr_db=(10, 10), reverb_share=0.5)


def one_word(utterance: Utterance) -> np.ndarray | None:
    """The utterance's longest word, with the margins that a Spotter would give it, if that is long enough."""
    if len(utterance.words) == 1 or utterance.word_spans is None:
        return utterance.samples if len(utterance.words) == 1 else None
    first, end = max(utterance.word_spans, key=np.ptp)
    is_long = end - first >= MIN_WORD_SECONDS * SAMPLE_RATE
    return utterance.samples[max(0, first - MARGIN_SAMPLES) : end + MARGIN_SAMPLES] if is_long else None


def trials(
    embedder: Embedder, groups: Sequence[Sequence[Speaker]], distort: Callable[[np.ndarray], np.ndarray] = np.asarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each speaker's last words against every voice of their group: whether it is their own, and the cosine."""
    is_own, cosines = [], []
    for speakers in groups:
        voices = np.array([embedder.embed(u.samples for u in speaker.enrolled) for speaker in speakers])
        for number, speaker in enumerate(speakers):
            for word in [word for word in map(one_word, speaker.tested) if word is not None][-MAX_WORDS:]:
                is_own.append(np.arange(len(speakers)) == number)
                cosines.append(voices @ embedder.embed([distort(word)]))
    require(bool(cosines), "these speakers have no clips of one word, and no aligned words, to test a voice model on")
    return np.concatenate(is_own), np.concatenate(cosines)


def _by_corpus(speakers: Sequence[Speaker]) -> dict[str, list[Speaker]]:
    """Impostors come from the same corpus, or its recording conditions would give them away."""
    corpora = grouped(speakers, lambda speaker: speaker.corpus)
    return {name: own for name, own in sorted(corpora.items()) if len(own) >= MIN_SPEAKERS}


def _on_one_word(speakers: Sequence[Speaker]) -> list[list[Speaker]]:
    """For each word that all say often, the speakers with only their recordings of it."""
    texts = sorted({u.words[0] for u in speakers[0].utterances if len(u.words) == 1})
    groups = ([replace(s, utterances=[u for u in s.utterances if u.words == [t]]) for s in speakers] for t in texts)
    return [own for own in groups if all(len(s.utterances) > ENROLLED_CLIPS for s in own)][:MAX_SHARED_WORDS]


def balanced_threshold(embedder: Embedder, speakers: Sequence[Speaker]) -> float:
    groups = list(_by_corpus(speakers).values()) or [list(speakers)]
    accepted, found, thresholds = roc_curve(*trials(embedder, groups), drop_intermediate=False)
    return round(float(thresholds[np.argmax(accepted >= 1 - found)]), 3)


def evaluate_voice(data: TalkerData, _: Any, trained: Path) -> dict[str, Any]:
    embedder = Embedder(trained / VOICE_FILE)
    speakers = tested_speakers(data)
    noise = NoiseBank.for_simulation((), [s.utterances[0] for s in speakers])
    rng = np.random.default_rng(0)

    def harshly(word: np.ndarray) -> np.ndarray:
        return surround(at_level(word, SPEECH_RMS), noise, HARSH, rng)

    tests = {}
    for corpus, own in _by_corpus(speakers).items():
        for enrolment, groups in (("other words", [own]), ("the same word", _on_one_word(own))):
            if not groups:
                continue
            is_right, cosines = trials(embedder, groups)
            tests[f"{corpus}, enrolled on {enrolment}"] = {
                "speakers": len(own),
                "words": int(is_right.sum()),
                "EER %": percent(equal_error_rate(is_right, cosines)),
                "EER % in noise": percent(equal_error_rate(*trials(embedder, groups, harshly))),
                "owner ignored %": percent(np.mean(cosines[is_right] < embedder.threshold)),
                "other taken %": percent(np.mean(cosines[~is_right] >= embedder.threshold)),
            }
    return tests
