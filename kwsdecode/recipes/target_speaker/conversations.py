"""Simulated conversations: turns cut from aligned speech, which sometimes overlap."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.levels import at_level, decibels
from kwsdecode.corpora.store import Utterance, cut_words
from kwsdecode.recipes.target_speaker.speakers import ENROLLED_CLIPS, Speaker
from kwsdecode.simulate.effects import change_speed
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.scenes import AugmentSettings
from kwsdecode.simulate.surroundings import SPEECH_RMS, surround
from kwsdecode.voices.diariser import FRAME_SECONDS, Turn, Word

TURN_WORDS = (2, 18)
PAUSE_SECONDS = (0.0, 1.0)
OVERLAP_SECONDS = (0.2, 2.0)
OVERLAP_SHARE = 0.35
LEVEL_DB = 4
MIN_PAUSE_SECONDS = 0.3  # a shorter one counts as speech
MEETING_SECONDS = 30
MEETING_ROOM = AugmentSettings(noise_share=1, snr_db=(15, 30), reverb_share=0.25)


@dataclass(frozen=True)
class Talker:
    name: str
    utterances: Sequence[Utterance]
    speed: float = 1.0


@dataclass(frozen=True)
class Conversation:
    samples: np.ndarray  # about SPEECH_RMS
    words: list[Word]  # by their starts
    speakers: list[str]  # of each word

    @property
    def turns(self) -> list[Turn]:
        turns: list[Turn] = []
        for speaker, word in sorted(zip(self.speakers, self.words, strict=True), key=lambda pair: pair[0]):
            goes_on = turns and turns[-1].speaker == speaker and word.start - turns[-1].end < MIN_PAUSE_SECONDS
            turns.append(Turn(speaker, turns.pop().start if goes_on else word.start, word.end))
        return turns

    def activity(self, names: Sequence[str], frames: int) -> np.ndarray:
        active = np.zeros((frames, len(names)), bool)
        centres = (np.arange(frames) + 0.5) * FRAME_SECONDS
        for turn in (turn for turn in self.turns if turn.speaker in names):
            active[(turn.start <= centres) & (centres < turn.end), names.index(turn.speaker)] = True
        return active


def with_changes(words: Sequence[Word], speakers: Sequence[str]) -> list[Word]:
    changes = [False, *(before != after for before, after in pairwise(speakers))]
    return [word._replace(follows_change=change) for word, change in zip(words, changes, strict=False)]


def _is_aligned_sentence(utterance: Utterance) -> bool:
    return utterance.word_spans is not None and len(utterance.words) > 1


def in_sentences(speakers: Sequence[Speaker]) -> list[Speaker]:
    """The speakers who have enough aligned sentences, each with nothing but those sentences."""
    kept = (replace(speaker, utterances=list(filter(_is_aligned_sentence, speaker.utterances))) for speaker in speakers)
    return [speaker for speaker in kept if len(speaker.utterances) > ENROLLED_CLIPS]


def converse(
    talkers: Sequence[Talker], seconds: float, add_room: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator
) -> Conversation:
    """The talkers take turns for `seconds`. No more than two speak at once."""
    samples = np.zeros(round(seconds * SAMPLE_RATE), np.float32)
    said = []
    levels = rng.uniform(-LEVEL_DB, LEVEL_DB, len(talkers))
    ends = [0.0, 0.0]  # of the last two turns
    who = 0
    while True:
        who = (who + int(rng.integers(1, max(2, len(talkers))))) % len(talkers)
        speech, words = _turn(talkers[who], rng)
        overlaps = len(talkers) > 1 and rng.random() < OVERLAP_SHARE
        start = max(ends[0], ends[1] + (-rng.uniform(*OVERLAP_SECONDS) if overlaps else rng.uniform(*PAUSE_SECONDS)))
        words = [w._replace(start=start + w.start, end=start + w.end) for w in words if start + w.end < seconds]
        if not words:
            break
        place = samples[round(start * SAMPLE_RATE) : round((words[-1].end + 0.1) * SAMPLE_RATE)][: len(speech)]
        place += at_level(speech[: len(place)], SPEECH_RMS * decibels(levels[who]))
        said += [(word, talkers[who].name) for word in words]
        is_inside = words[-1].end < ends[1]
        ends = [ends[1]] * 2 if is_inside else [ends[1], words[-1].end]
    said.sort(key=lambda pair: pair[0].start)
    speakers = [speaker for _, speaker in said]
    return Conversation(add_room(samples), with_changes([word for word, _ in said], speakers), speakers)


def _turn(talker: Talker, rng: np.random.Generator) -> tuple[np.ndarray, list[Word]]:
    utterance = talker.utterances[int(rng.integers(len(talker.utterances)))]
    assert utterance.word_spans is not None
    count = min(int(rng.integers(*TURN_WORDS)), len(utterance.words))
    first = int(rng.integers(len(utterance.words) - count + 1))
    cut = cut_words(utterance, first, first + count)
    times = (utterance.word_spans[first : first + count] - cut.start) / (SAMPLE_RATE * talker.speed)
    words = [Word(text, *span) for text, span in zip(utterance.words[first:], times.tolist(), strict=False)]
    return change_speed(utterance.samples[cut], talker.speed), words


def meetings(speakers: Sequence[Speaker], count: int) -> Iterator[tuple[Conversation, list[Speaker]]]:
    """Test conversations of two to four speakers, and the enrolled speakers: those, and up to two who are absent."""
    rng = np.random.default_rng(0)
    noise = NoiseBank.for_simulation((), [speaker.utterances[0] for speaker in speakers])
    for _ in range(count):
        present = int(rng.integers(2, 5))
        enrolled = [speakers[n] for n in rng.permutation(len(speakers))[: present + rng.integers(3)]]
        talkers = [Talker(speaker.key, speaker.tested) for speaker in enrolled[:present]]
        yield converse(talkers, MEETING_SECONDS, lambda x: surround(x, noise, MEETING_ROOM, rng), rng), enrolled
