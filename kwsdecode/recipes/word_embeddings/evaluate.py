"""One embedding method's figures on each test set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import signal, stats
from sklearn.manifold import TSNE

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.levels import at_level
from kwsdecode.corpora.store import aligned_utterances
from kwsdecode.corpora.word_clips import WordClip, read_word_clips
from kwsdecode.lang.build import romanised
from kwsdecode.recipes.query_by_example import matchers
from kwsdecode.recipes.word_embeddings.corpus import (
    CLIP_FRAMES,
    CLIP_SAMPLES,
    WordData,
    by_word,
    is_test_word,
    load_clip,
    read_word_folders,
)
from kwsdecode.recipes.word_embeddings.objectives import edit_distances
from kwsdecode.recipes.word_embeddings.settings import EmbeddingSettings
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.projection import unit_length
from kwsdecode.runtime.stream import FRAME_SAMPLES
from kwsdecode.scoring import ranking
from kwsdecode.scoring.det import Trials, mean_miss_percent
from kwsdecode.simulate.noise import NoiseBank

SHOTS, DRAWS, MOST_TAKES = 5, 5, 4
MOST_PAIRED_CLIPS, FEWEST_PAIRS, MAPPED_WORDS = 700, 25, 10
RMS, REACH_FRAMES = 0.05, 8
FALSE_POSITIVE_RATES = np.geomspace(1e-4, 1, 60)


@dataclass(frozen=True)
class TestData:
    words: Path  # clips of held-out speakers
    speech: Sequence[Path]  # the running speech that those were cut from
    alignments: Path
    languages: Path | None  # clips in many languages
    unseen: Path | None  # a folder for each word, in a language that nothing was trained on


class Clips:
    def __init__(self, clips: Sequence[WordClip], matcher: matchers.Matcher) -> None:
        loaded = list(map(load_clip, clips))
        self.frames = matcher.frames(np.concatenate([x * (RMS / (x[a:b].std() + 1e-6)) for x, (a, b) in loaded]))
        spans = (slice(max(0, a // FRAME_SAMPLES - 1), b // FRAME_SAMPLES + 1) for _, (a, b) in loaded)
        self.examples = list(map(matchers.Example, self.frames.reshape(len(clips), CLIP_FRAMES, -1), spans))
        self.words, self.speakers = np.array([c.word for c in clips]), np.array([c.speaker for c in clips])
        self.language = clips[0].language


def evaluate_embedding(data: TestData, training: WordData, settings: EmbeddingSettings, trained: Path) -> Any:
    matcher = _matcher(training, settings, trained)
    known = _with_enough_speakers([clip for clip in read_word_clips(data.words) if is_test_word(clip.word)])
    tests = {"held-out speakers and words": known}
    if data.unseen:
        tests["unseen language"] = _with_enough_speakers(read_word_folders(data.unseen, ""))
    results: dict[str, Any] = {"sets": {}, "roc": {}, "languages": _by_language(data, training.held_out, matcher)}
    for name, listed in tests.items():
        clips = Clips(listed, matcher)
        queries = _draw_queries(clips)
        figures, results["roc"][name] = _five_shot(matcher, clips, queries)
        figures = _same_different(matcher, clips, is_spelt=listed is known) | figures
        if listed is known:
            figures["recall@1, running"] = _running_recall(matcher, clips, queries[: len(queries) // DRAWS], data)
        results["sets"][name] = {"words": len(set(clips.words)), **{k: round(v, 3) for k, v in figures.items()}}
        results["map"] = _map(matcher, clips)
    return results


def _matcher(training: WordData, settings: EmbeddingSettings, trained: Path) -> matchers.Matcher:
    model = Model.load(training.model)
    if settings.objective != "classifier":
        return (matchers.DtwMatcher if settings.is_framewise else matchers.CosineMatcher)(settings, model, trained)
    matcher, rng = matchers.HeadMatcher(settings, model, trained), np.random.default_rng(0)
    listed = training.training_clips(settings.padding, settings.languages)
    unknown = [at_level(load_clip(listed[n])[0], RMS / 2) for n in rng.integers(len(listed), size=256)]
    noise = NoiseBank(training.noise, unknown, 4, [0])
    background = [noise.draw(CLIP_SAMPLES, rng) * np.float32(RMS * 10 ** rng.uniform(-3, 0)) for _ in range(64)]
    matcher.set_others(np.concatenate(unknown), np.concatenate(background))
    return matcher


def _with_enough_speakers(clips: Sequence[WordClip]) -> list[WordClip]:
    takes = defaultdict(list)
    for clip in clips:
        takes[clip.word, clip.speaker].append(clip)
    some = [clip for own in takes.values() for clip in own[:MOST_TAKES]]
    return [clip for own in by_word(some).values() if len({clip.speaker for clip in own}) > SHOTS for clip in own]


def _draw_queries(clips: Clips) -> list[np.ndarray]:
    """For each draw and word: clips by SHOTS different speakers."""
    rng, queries = np.random.default_rng(0), []
    for word in np.tile(np.unique(clips.words), DRAWS):
        own = rng.permutation(np.flatnonzero(clips.words == word))
        queries.append(own[np.sort(np.unique(clips.speakers[own], return_index=True)[1])[:SHOTS]])
    return queries


def _five_shot(matcher: matchers.Matcher, clips: Clips, queries: list[np.ndarray]) -> tuple[dict[str, float], list]:
    scores = matcher.clip_scores([[clips.examples[n] for n in query] for query in queries], clips.frames)
    trials = []
    for query, own in zip(queries, scores.T, strict=True):
        tested, is_true = ~np.isin(clips.speakers, clips.speakers[query]), clips.words == clips.words[query[0]]
        false = own[tested & ~is_true]
        trials.append(Trials("", own[tested & is_true], false, len(false) * CLIP_SAMPLES / SAMPLE_RATE / 3600))
    positives, negatives = [trial.hits for trial in trials], [trial.false_alarms for trial in trials]
    folds = np.unique([clips.words[query[0]] for query in queries], return_inverse=True)[1] % 2
    pooled = np.concatenate(positives + negatives)
    is_true = np.arange(len(pooled)) < sum(map(len, positives))
    figures = {
        "five-shot F1": ranking.balanced_f1(positives, negatives, folds),
        "AUC": ranking.area_under_roc(pooled, is_true),
        "recall@1, isolated": 1 - float(mean_miss_percent(trials, 1)) / 100,
    }
    return figures, np.interp(FALSE_POSITIVE_RATES, *ranking.roc(pooled, is_true)[:2]).round(4).tolist()


def _pair_scores(matcher: matchers.Matcher, clips: Clips, chosen: np.ndarray) -> np.ndarray:
    examples = [clips.examples[n] for n in chosen]
    scores = matcher.clip_scores([[example] for example in examples], np.concatenate([x.frames for x in examples]))
    return (scores + scores.T) / 2


def _same_different(matcher: matchers.Matcher, clips: Clips, is_spelt: bool) -> dict[str, float]:
    """Over pairs of clips by different speakers."""
    chosen = np.random.default_rng(0).permutation(len(clips.words))[:MOST_PAIRED_CLIPS]
    scores, words, speakers = _pair_scores(matcher, clips, chosen), clips.words[chosen], clips.speakers[chosen]
    pairs, is_same = np.triu(speakers[:, None] != speakers), words[:, None] == words
    figures = {"AP": ranking.average_precision(scores[pairs], is_same[pairs])}
    if is_spelt:
        apart, different = edit_distances([(clips.language, word) for word in words]), pairs & ~is_same
        figures["edit distance correlation"] = float(stats.spearmanr(-scores[different], apart[different]).statistic)
    if is_spelt and isinstance(matcher, matchers.CosineMatcher) and matcher.settings.objective == "multiview":
        vocabulary = np.unique(clips.words)
        across = (
            matcher.embeddings(clips.frames)
            @ unit_length(matcher.network.text(list(map(romanised, vocabulary))).numpy()).T
        )
        figures["cross-view AP"] = ranking.average_precision(
            across.ravel(), (clips.words[:, None] == vocabulary).ravel()
        )
    return figures


def _running_recall(matcher: matchers.Matcher, clips: Clips, queries: list[np.ndarray], data: TestData) -> float:
    """Where an enrolment speaker says the word, that is neither a hit nor a false alarm."""
    utterances, said, at = aligned_utterances(data.speech, [data.alignments]), defaultdict[str, list[Any]](list), 0
    for utterance in utterances:
        for word, span in zip(utterance.words, np.asarray(utterance.word_spans), strict=True):
            said[word].append((*(at + span) / FRAME_SAMPLES, utterance.speaker))
        at += len(utterance.samples)
    frames = matcher.frames(np.concatenate([at_level(utterance.samples, RMS) for utterance in utterances]))
    scores, middles = matcher.stream_scores([[clips.examples[n] for n in query] for query in queries], frames)
    trials = []
    for query, own, middle in zip(queries, scores.T, middles.T, strict=True):
        peaks = signal.find_peaks(own, np.quantile(own[::7], 0.9), distance=CLIP_FRAMES * len(own) // len(frames))[0]
        references = said[clips.words[query[0]]]
        near = np.array(
            [(a - REACH_FRAMES < middle[peaks]) & (middle[peaks] < b + REACH_FRAMES) for a, b, _ in references]
        )
        tested = [speaker not in clips.speakers[query] for *_, speaker in references]
        hits = np.array([own[peaks][row].max(initial=-np.inf) for row in near[tested]])
        trials.append(Trials("", hits, own[peaks][~near.any(axis=0)], at / SAMPLE_RATE / 3600))
    return 1 - float(mean_miss_percent(trials, 1)) / 100


def _by_language(data: TestData, held_out: Sequence[str], matcher: matchers.Matcher) -> dict[str, dict[str, Any]]:
    """In a training language, only the words that training did not get."""
    languages, results = defaultdict(list), {}
    for clip in read_word_clips(data.languages) if data.languages else ():
        if clip.language in held_out or is_test_word(clip.word):
            languages[clip.language].append(clip)
    for language, listed in languages.items():
        words = by_word(listed).values()
        pairs = sum(a.speaker < b.speaker for own in words for a in own for b in own)
        if pairs >= FEWEST_PAIRS and len(words) > SHOTS:
            precision = _same_different(matcher, Clips(listed, matcher), is_spelt=False)["AP"]
            results[language] = {"words": len(words), "pairs": pairs, "AP": round(precision, 3)}
    return results


def _map(matcher: matchers.Matcher, clips: Clips) -> dict[str, list]:
    vocabulary = np.unique(clips.words)
    some = np.flatnonzero(np.isin(clips.words, vocabulary[:: -(-len(vocabulary) // MAPPED_WORDS)]))
    chosen = np.random.default_rng(0).permutation(some)[:250]
    scores = _pair_scores(matcher, clips, chosen)
    layout = TSNE(
        metric="precomputed", init="random", perplexity=min(20, len(chosen) / 4), max_iter=400, random_state=0
    )
    return {
        "words": clips.words[chosen].tolist(),
        "points": layout.fit_transform(scores.max() - scores).round(2).tolist(),
    }
