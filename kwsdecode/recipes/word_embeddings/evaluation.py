"""One embedding method's figures on each test set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import signal, stats
from sklearn.manifold import TSNE
from sklearn.metrics import average_precision_score, roc_auc_score

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.levels import at_level
from kwsdecode.corpora.clips import Clip, grouped, word_clips_in
from kwsdecode.corpora.store import aligned_utterances
from kwsdecode.corpora.word_clips import read_word_clips
from kwsdecode.lang.build import romanised
from kwsdecode.recipes import ranking
from kwsdecode.recipes.word_embeddings import matchers
from kwsdecode.recipes.word_embeddings.corpus import CLIP_FRAMES, CLIP_SAMPLES, WordData, is_test_word, load_clip
from kwsdecode.recipes.word_embeddings.objectives import edit_distances
from kwsdecode.recipes.word_embeddings.settings import EmbeddingSettings
from kwsdecode.runtime import FRAME_SECONDS
from kwsdecode.runtime.bundle import Model
from kwsdecode.runtime.projection import unit_length
from kwsdecode.runtime.stream import FRAME_SAMPLES
from kwsdecode.scoring.det import Trials, mean_miss_percent
from kwsdecode.scoring.matching import trials_of
from kwsdecode.simulate.noise import NoiseBank

SHOTS = 5
DRAWS = 5
MAX_TAKES = 4
MAX_PAIRED_CLIPS = 700
MIN_PAIRS = 25
MAPPED_WORDS = 10
RMS = 0.05
HALF_WORD_FRAMES = 8  # a matcher gives the middle of a word, and hits go by its end
FALSE_POSITIVE_RATES = np.geomspace(1e-4, 1, 60)


@dataclass(frozen=True)
class TestData:
    words: Path  # clips of held-out speakers
    speech: Sequence[Path]  # the running speech that those were cut from
    alignments: Path
    languages: Path | None  # clips in many languages
    unseen: Path | None  # a folder for each word, in a language that nothing was trained on


class Clips:
    def __init__(self, clips: Sequence[Clip], matcher: matchers.Matcher) -> None:
        loaded = list(map(load_clip, clips))
        self.frames = matcher.frames(np.concatenate([x * (RMS / (x[a:b].std() + 1e-6)) for x, (a, b) in loaded]))
        spans = (slice(max(0, a // FRAME_SAMPLES - 1), b // FRAME_SAMPLES + 1) for _, (a, b) in loaded)
        self.examples = list(map(matchers.Example, self.frames.reshape(len(clips), CLIP_FRAMES, -1), spans))
        self.words, self.speakers = np.array([c.label for c in clips]), np.array([c.speaker for c in clips])
        self.language = clips[0].language


def evaluate_embedding(data: TestData, training: WordData, settings: EmbeddingSettings, trained: Path) -> Any:
    matcher = _matcher(training, settings, trained)
    known = _with_enough_speakers([clip for clip in read_word_clips(data.words) if is_test_word(clip.label)])
    tests = {"held-out speakers and words": known}
    if data.unseen:
        tests["unseen language"] = _with_enough_speakers(word_clips_in(data.unseen))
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
    matcher = matchers.HeadMatcher(settings, model, trained)
    rng = np.random.default_rng(0)
    listed = training.training_clips(settings.padding, settings.languages)
    unknown = [at_level(load_clip(listed[n])[0], RMS / 2) for n in rng.integers(len(listed), size=256)]
    noise = NoiseBank(training.noise, unknown, 4, [0])
    background = [noise.draw(CLIP_SAMPLES, rng) * np.float32(RMS * 10 ** rng.uniform(-3, 0)) for _ in range(64)]
    matcher.set_others(np.concatenate(unknown), np.concatenate(background))
    return matcher


def _with_enough_speakers(clips: Sequence[Clip]) -> list[Clip]:
    takes = grouped(clips, lambda clip: (clip.label, clip.speaker))
    by_word = grouped((clip for own in takes.values() for clip in own[:MAX_TAKES]), lambda clip: clip.label)
    return [clip for own in by_word.values() if len({clip.speaker for clip in own}) > SHOTS for clip in own]


def _draw_queries(clips: Clips) -> list[np.ndarray]:
    """DRAWS queries for each word. A query is the indexes of clips by SHOTS different speakers."""
    rng = np.random.default_rng(0)
    queries = []
    for word in np.tile(np.unique(clips.words), DRAWS):
        own = rng.permutation(np.flatnonzero(clips.words == word))
        queries.append(own[np.sort(np.unique(clips.speakers[own], return_index=True)[1])[:SHOTS]])
    return queries


def _five_shot(matcher: matchers.Matcher, clips: Clips, queries: list[np.ndarray]) -> tuple[dict[str, float], list]:
    scores = matcher.clip_scores([[clips.examples[n] for n in query] for query in queries], clips.frames)
    trials = []
    for query, own in zip(queries, scores.T, strict=True):
        tested = ~np.isin(clips.speakers, clips.speakers[query])
        is_true = clips.words == clips.words[query[0]]
        false = own[tested & ~is_true]
        trials.append(Trials("", own[tested & is_true], false, len(false) * CLIP_SAMPLES / SAMPLE_RATE / 3600))
    positives, negatives = [trial.hits for trial in trials], [trial.false_alarms for trial in trials]
    folds = np.unique([clips.words[query[0]] for query in queries], return_inverse=True)[1] % 2
    pooled = np.concatenate(positives + negatives)
    is_true = np.arange(len(pooled)) < sum(map(len, positives))
    figures = {
        "five-shot F1": ranking.balanced_f1(positives, negatives, folds),
        "AUC": roc_auc_score(is_true, pooled),
        "recall@1, isolated": 1 - float(mean_miss_percent(trials, 1)) / 100,
    }
    return figures, ranking.true_positive_rates(is_true, pooled, FALSE_POSITIVE_RATES).round(4).tolist()


def _pair_scores(matcher: matchers.Matcher, clips: Clips, chosen: np.ndarray) -> np.ndarray:
    examples = [clips.examples[n] for n in chosen]
    scores = matcher.clip_scores([[example] for example in examples], np.concatenate([x.frames for x in examples]))
    return (scores + scores.T) / 2


def _same_different(matcher: matchers.Matcher, clips: Clips, is_spelt: bool) -> dict[str, float]:
    """How well the scores tell pairs of one word from pairs of two, among clips by different speakers."""
    chosen = np.random.default_rng(0).permutation(len(clips.words))[:MAX_PAIRED_CLIPS]
    scores = _pair_scores(matcher, clips, chosen)
    words = clips.words[chosen]
    speakers = clips.speakers[chosen]
    pairs = np.triu(speakers[:, None] != speakers)
    is_same = words[:, None] == words
    figures = {"AP": average_precision_score(is_same[pairs], scores[pairs])}
    if is_spelt:
        apart = edit_distances([(clips.language, word) for word in words])
        different = pairs & ~is_same
        figures["edit distance correlation"] = float(stats.spearmanr(-scores[different], apart[different]).statistic)
    if is_spelt and isinstance(matcher, matchers.CosineMatcher) and matcher.settings.objective == "multiview":
        vocabulary = np.unique(clips.words)
        texts = unit_length(matcher.network.text(list(map(romanised, vocabulary))).numpy())
        across = matcher.embeddings(clips.frames) @ texts.T
        figures["cross-view AP"] = average_precision_score((clips.words[:, None] == vocabulary).ravel(), across.ravel())
    return figures


def _running_recall(matcher: matchers.Matcher, clips: Clips, queries: list[np.ndarray], data: TestData) -> float:
    """The share found in running speech at 1 false alarm per hour. The queries' own speakers do not count."""
    utterances = aligned_utterances(data.speech, [data.alignments])
    edges = np.cumsum([0, *(utterance.seconds for utterance in utterances)])
    references = [
        {"file": "", "keyword": word, "start": at + start, "end": at + end, "speaker": utterance.speaker}
        for utterance, at in zip(utterances, edges, strict=False)
        for word, (start, end) in zip(utterance.words, np.asarray(utterance.word_spans) / SAMPLE_RATE, strict=True)
    ]
    by_word = grouped(references, lambda reference: reference["keyword"])
    frames = matcher.frames(np.concatenate([at_level(utterance.samples, RMS) for utterance in utterances]))
    scores, middles = matcher.stream_scores([[clips.examples[n] for n in query] for query in queries], frames)
    trials = []
    for query, own, middle in zip(queries, scores.T, middles.T, strict=True):
        peaks = signal.find_peaks(own, np.quantile(own[::7], 0.9), distance=CLIP_FRAMES * len(own) // len(frames))[0]
        word = clips.words[query[0]]
        ends = (middle[peaks] + HALF_WORD_FRAMES) * FRAME_SECONDS
        found = [{"file": "", "keyword": word, "end": t, "score": x} for t, x in zip(ends, own[peaks], strict=True)]
        (scored,) = trials_of([word], by_word[word], found, edges[-1] / 3600)
        is_tested = [reference["speaker"] not in clips.speakers[query] for reference in by_word[word]]
        trials.append(replace(scored, hits=scored.hits[is_tested]))
    return 1 - float(mean_miss_percent(trials, 1)) / 100


def _by_language(data: TestData, held_out: Sequence[str], matcher: matchers.Matcher) -> dict[str, dict[str, Any]]:
    """Average precision in each language. In one that was trained on, only the test words are used."""
    clips = read_word_clips(data.languages) if data.languages else []
    unseen = (clip for clip in clips if clip.language in held_out or is_test_word(clip.label))
    results = {}
    for language, listed in grouped(unseen, lambda clip: clip.language).items():
        words = grouped(listed, lambda clip: clip.label).values()
        pairs = sum(a.speaker < b.speaker for own in words for a in own for b in own)
        if pairs >= MIN_PAIRS and len(words) > SHOTS:
            precision = _same_different(matcher, Clips(listed, matcher), is_spelt=False)["AP"]
            results[language] = {"words": len(words), "pairs": pairs, "AP": round(precision, 3)}
    return results


def _map(matcher: matchers.Matcher, clips: Clips) -> dict[str, list]:
    vocabulary = np.unique(clips.words)
    some = np.flatnonzero(np.isin(clips.words, vocabulary[:: -(-len(vocabulary) // MAPPED_WORDS)]))
    chosen = np.random.default_rng(0).permutation(some)[:250]
    scores = _pair_scores(matcher, clips, chosen)
    perplexity = min(20, len(chosen) / 4)
    layout = TSNE(metric="precomputed", init="random", perplexity=perplexity, max_iter=400, random_state=0)
    points = layout.fit_transform(scores.max() - scores)
    return {"words": clips.words[chosen].tolist(), "points": points.round(2).tolist()}
