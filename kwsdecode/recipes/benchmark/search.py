"""The search benchmark: hundreds of ordinary words, sought in read sentences under one threshold.

Nothing is aligned, so the question is only which sentences have each word.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os.path import commonprefix
from pathlib import Path

import numpy as np
import soxr

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import read_audio
from kwsdecode.decode.spotter import Detection
from kwsdecode.errors import require
from kwsdecode.recipes.benchmark.speech import read_sentences
from kwsdecode.scoring.det import Trials, pooled
from kwsdecode.scoring.test_set import TestSet
from kwsdecode.simulate.effects import TELEPHONE_RATE, through_codec

KEYWORDS = 500
MIN_LETTERS = 6
SAID, RELATED = "running", "related word"  # the styles of references


def are_related(keyword: str, word: str) -> bool:
    """Whether `word` holds the keyword or is another form of it, so that a detection is neither right nor wrong."""
    return keyword in word or len(commonprefix([keyword, word])) >= max(4, len(keyword) - 3)


def write_search_test(speech: Path, by_telephone: bool, directory: Path) -> None:
    """Each sentence is a recording, and each of its references spans the whole of it."""
    sentences = read_sentences(speech)
    vocabulary = sorted({word for sentence in sentences for word in sentence.words})
    candidates = [word for word in vocabulary if len(word) >= MIN_LETTERS and word.isalpha()]
    require(bool(candidates), f"{speech}: no word has {MIN_LETTERS} letters or more")
    keywords = sorted(np.random.default_rng(0).permutation(candidates)[:KEYWORDS].tolist())
    related = {word: {keyword for keyword in keywords if are_related(keyword, word)} for word in vocabulary}
    test_set = TestSet(directory, "search, telephone" if by_telephone else "search, read speech", keywords)
    for audio, words in sentences:
        samples = _telephone(read_audio(audio)) if by_telephone else read_audio(audio)
        seconds = len(samples) / SAMPLE_RATE
        references = [
            {"keyword": keyword, "start": 0, "end": seconds, "style": SAID if keyword in words else RELATED}
            for keyword in sorted(set().union(*(related[word] for word in words)))
        ]
        test_set.add(samples, references, seconds)
    test_set.save()


def _telephone(samples: np.ndarray) -> np.ndarray:
    narrow = through_codec(soxr.resample(samples, SAMPLE_RATE, TELEPHONE_RATE), "ULAW")
    return soxr.resample(narrow, TELEPHONE_RATE, SAMPLE_RATE)


def search_trials(test_set: TestSet, found: Iterable[tuple[Path, Sequence[Detection]]]) -> Trials:
    """All the keywords' trials together. A keyword counts once in each recording, by its best detection there."""
    related = {(row["file"], row["keyword"]) for row in test_set.references if row["style"] == RELATED}
    counted = []
    for path, detections in found:
        best = {detection.keyword: detection for detection in sorted(detections, key=lambda each: each.score)}
        counted.append((path, [best[keyword] for keyword in best if (path.name, keyword) not in related]))
    said = [row for row in test_set.references if row["style"] == SAID]
    return pooled(replace(test_set, references=said).score(test_set.keywords, counted))
