"""Test conversations, and a diariser's errors on their seconds and on their words."""

import json
import operator
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import soundfile
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from rapidfuzz.distance import Levenshtein

from kwsdecode.audio import INT16_SCALE, SAMPLE_RATE
from kwsdecode.audio.files import read_audio
from kwsdecode.recipes.target_speaker.conversations import Conversation, in_sentences, meetings, with_changes
from kwsdecode.recipes.target_speaker.cosine_baseline import CosineDiariser
from kwsdecode.recipes.target_speaker.settings import DiariserData, DiariserSettings, TalkerData
from kwsdecode.recipes.target_speaker.speakers import SpeakerGroup, tested_speakers
from kwsdecode.scoring.det import percent
from kwsdecode.storage import read_text, write_json
from kwsdecode.voices.diariser import DIARISER_FILE, Diariser, Turn, Word
from kwsdecode.voices.voice import Voice

INDEX_FILE = "tests.json"
TRUE_TEXT = "true text"
ERROR_KINDS = ("missed detection", "false alarm", "confusion")
COLLARS = {"DER %": 0.0, "DER %, collar 0.25 s": 0.5}  # pyannote's collar is the width on both sides together


def write_tests(data: TalkerData, count: int, recogniser_name: str | None, directory: Path) -> None:
    speakers = SpeakerGroup(in_sentences(tested_speakers(data))).speakers
    rows = []
    recogniser = None
    if recogniser_name:
        from kwsdecode.recipes.target_speaker.recogniser import Recogniser

        recogniser = Recogniser(recogniser_name)
    for number, speaker in enumerate(speakers):
        Voice(speaker.key, [utterance.samples for utterance in speaker.enrolled]).save(directory / f"{number}.voice")
    for number, (conversation, enrolled) in enumerate(meetings(speakers, count)):
        samples = (conversation.samples / (2 * INT16_SCALE)).clip(-1, 1)
        soundfile.write(directory / f"{number}.wav", samples, SAMPLE_RATE)
        texts = {TRUE_TEXT: (conversation.words, conversation.speakers)}
        if recogniser:
            words = recogniser.words(samples)
            said_by = [_speaker_of(word, conversation) for word in words]
            texts["recognised text"] = with_changes(words, said_by), said_by
        voices = [f"{speakers.index(speaker)}.voice" for speaker in enrolled]
        rows.append({"file": f"{number}.wav", "voices": voices, "turns": conversation.turns, "texts": texts})
    write_json(directory / INDEX_FILE, rows)


def _speaker_of(word: Word, conversation: Conversation) -> str:
    """Who said a recognised word: the speaker of the true word that overlaps it most, preferring the same text."""
    shared = [min(word.end, true.end) - max(word.start, true.start) for true in conversation.words]
    fits = [(s > 0 and true.text == word.text, s) for s, true in zip(shared, conversation.words, strict=True)]
    return conversation.speakers[fits.index(max(fits))]


def _annotation(turns: Sequence[Turn]) -> Annotation:
    annotation = Annotation()
    for track, (speaker, start, end) in enumerate(turns):
        annotation[Segment(start, end), track] = speaker
    return annotation


def evaluate_diariser(tests: Path, _: DiariserData, settings: DiariserSettings, trained: Path) -> dict[str, Any]:
    is_baseline = settings.similarity == "threshold"
    rates = {name: DiarizationErrorRate(collar) for name, collar in COLLARS.items()}
    counts: dict[str, Counter[str]] = defaultdict(Counter)  # for each kind of text
    for row in json.loads(read_text(tests / INDEX_FILE)):
        samples = read_audio(tests / row["file"])
        voices = [Voice.load(tests / name) for name in row["voices"]]
        diariser = CosineDiariser(voices, trained) if is_baseline else Diariser(voices, trained / DIARISER_FILE)
        found = _annotation(diariser.diarise([samples])[0])
        for rate in rates.values():
            rate(_annotation(row["turns"]), found, uem=Timeline([Segment(0, len(samples) / SAMPLE_RATE)]))
        true = [Word(*word).text for word in row["texts"][TRUE_TEXT][0]]
        for text, (listed, said_by) in row["texts"].items() if diariser.reads_text else ():
            words = [Word(*word) for word in listed]
            edits = Levenshtein.distance(true, [word.text for word in words])
            counts[text].update(words=len(words), true=len(true), edits=edits)
            plain = [word._replace(follows_change=False) for word in words]
            versions = {"% wrong": plain} if is_baseline else {"% wrong": plain, "% wrong with <sc>": words}
            for name, version in versions.items():
                counts[text][name] += sum(map(operator.ne, said_by, diariser.diarise([samples], version)[1]))
    seconds = rates["DER %"].accumulated_
    kinds = {f"{kind} %": percent(seconds[kind] / seconds["total"]) for kind in ERROR_KINDS}
    results = {"conversations": {name: percent(abs(rate)) for name, rate in rates.items()} | kinds}
    for text, count in counts.items():
        wrong = {name: percent(n / max(count["words"], 1)) for name, n in count.items() if "wrong" in name}
        results[text] = {"words": count["words"], "WER %": percent(count["edits"] / count["true"])} | wrong
    return results
