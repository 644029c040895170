"""How often a voice model takes one word for the wrong speaker's, with enrolment and test from different recordings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.levels import at_level
from kwsdecode.corpora.store import Utterance
from kwsdecode.recipes.target_speaker.settings import TalkerData
from kwsdecode.recipes.target_speaker.speakers import ENROLLED_CLIPS, LEAST_SPEAKERS, Speaker, tested_speakers
from kwsdecode.scoring.ranking import equal_error_rate, roc
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.scenes import AugmentSettings
from kwsdecode.simulate.surroundings import SPEECH_RMS, surround
from kwsdecode.voices.embedding import VOICE_FILE, Embedder
from kwsdecode.voices.voice import MARGIN_SAMPLES

MOST_WORDS = 40  # of each speaker
LEAST_WORD_SECONDS = 0.4  # of a word in running speech that stands for a keyword
MOST_SHARED_WORDS = 10
HARSH = AugmentSettings(noise_share=1, snr_db=(10, 10), reverb_share=0.5)

Trial = tuple[np.ndarray, np.ndarray]  # cosines, and whether each is of the right speaker


def one_word(utterance: Utterance) -> np.ndarray | None:
    """Its longest word, with the margins that the Spotter would give it."""
    if len(utterance.words) == 1 or utterance.word_spans is None:
        return utterance.samples if len(utterance.words) == 1 else None
    first, end = max(utterance.word_spans, key=np.ptp)
    is_long = end - first >= LEAST_WORD_SECONDS * SAMPLE_RATE
    return utterance.samples[max(0, first - MARGIN_SAMPLES) : end + MARGIN_SAMPLES] if is_long else None


def trials(embedder: Embedder, speakers: Sequence[Speaker], hear: Callable[[np.ndarray], np.ndarray]) -> Trial:
    """Each speaker's last words against every voice."""
    voices = np.array([embedder.embed(u.samples for u in speaker.enrolled) for speaker in speakers])
    words = [[word for word in map(one_word, s.tested) if word is not None][-MOST_WORDS:] for s in speakers]
    heard = np.array([embedder.embed([hear(word)]) for own in words for word in own]).reshape(-1, voices.shape[1])
    owners = np.repeat(range(len(speakers)), list(map(len, words)))
    return (heard @ voices.T).ravel(), (owners[:, None] == np.arange(len(speakers))).ravel()


def _joined(parts: Sequence[Trial]) -> Trial:
    return np.concatenate([cosines for cosines, _ in parts]), np.concatenate([is_right for _, is_right in parts])


def _by_corpus(speakers: Sequence[Speaker]) -> dict[str, list[Speaker]]:
    """Impostors come from the same corpus, or its recording conditions would give them away."""
    ordered = sorted(speakers, key=lambda speaker: speaker.corpus)
    corpora = {name: list(own) for name, own in groupby(ordered, lambda speaker: speaker.corpus)}
    return {name: own for name, own in corpora.items() if len(own) >= LEAST_SPEAKERS}


def _on_one_word(speakers: Sequence[Speaker]) -> list[list[Speaker]]:
    """For each word that all say often, the speakers with only their recordings of it."""
    texts = sorted({tuple(u.words) for u in speakers[0].utterances if len(u.words) == 1})
    groups = (
        [replace(s, utterances=[u for u in s.utterances if tuple(u.words) == t]) for s in speakers] for t in texts
    )
    return [own for own in groups if all(len(s.utterances) > ENROLLED_CLIPS for s in own)][:MOST_SHARED_WORDS]


def balanced_threshold(embedder: Embedder, speakers: Sequence[Speaker]) -> float:
    groups = list(_by_corpus(speakers).values()) or [list(speakers)]
    accepted, found, thresholds = roc(*_joined([trials(embedder, own, np.asarray) for own in groups]))
    return round(float(thresholds[np.argmax(accepted >= 1 - found)]), 3)


def evaluate_voice(data: TalkerData, _: Any, trained: Path) -> dict[str, Any]:
    embedder = Embedder(trained / VOICE_FILE)
    speakers = tested_speakers(data)
    noise, rng = NoiseBank.for_simulation((), [s.utterances[0] for s in speakers]), np.random.default_rng(0)

    def harshly(word: np.ndarray) -> np.ndarray:
        return surround(at_level(word, SPEECH_RMS), noise, HARSH, rng)

    tests = {}
    for corpus, own in _by_corpus(speakers).items():
        for enrolment, groups in (("other words", [own]), ("the same word", _on_one_word(own))):
            if not groups:
                continue
            (cosines, is_right), noisy = (
                _joined([trials(embedder, g, hear) for g in groups]) for hear in (np.asarray, harshly)
            )
            tests[f"{corpus}, enrolled on {enrolment}"] = {
                "speakers": len(own),
                "words": int(is_right.sum()),
                "EER %": round(100 * equal_error_rate(cosines, is_right), 2),
                "EER % in noise": round(100 * equal_error_rate(*noisy), 2),
                "owner ignored %": round(100 * float((cosines[is_right] < embedder.threshold).mean()), 2),
                "other taken %": round(100 * float((cosines[~is_right] >= embedder.threshold).mean()), 2),
            }
    return tests
