"""The read speech that both benchmarks use."""

from pathlib import Path
from typing import NamedTuple

from kwsdecode.audio.source import Source
from kwsdecode.corpora.readers import read_corpus
from kwsdecode.lang.text import split_words


class Sentence(NamedTuple):
    audio: Source
    words: list[str]


def read_sentences(corpus: Path) -> list[Sentence]:
    sentences = []
    for cut in read_corpus(corpus):
        audio = Source(cut.recording.sources[0].source, start=cut.start, duration=cut.duration)
        sentences.append(Sentence(audio, split_words(cut.supervisions[0].text)))
    return sentences
