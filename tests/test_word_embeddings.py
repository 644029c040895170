"""The parts of recipes/word_embeddings. Its smoke run, in CI, shows that the methods learn."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import torch
from conftest import ROOT
from scipy.spatial.distance import cdist

from kwsdecode.corpora.clips import Clip
from kwsdecode.recipes.compare import read_methods
from kwsdecode.recipes.word_embeddings import evaluation, matchers, objectives
from kwsdecode.recipes.word_embeddings.batches import Batches
from kwsdecode.recipes.word_embeddings.corpus import CLIP_FRAMES, CLIP_SAMPLES, WordData, is_test_word, load_clip
from kwsdecode.recipes.word_embeddings.encoder import pooled_windows
from kwsdecode.recipes.word_embeddings.settings import EmbeddingSettings
from kwsdecode.runtime import PRETRAINED
from kwsdecode.simulate.scenes import AugmentSettings

SPANS = {"password": (12000, 24500), "conference": (65600, 76000)}  # in the demo's speech
CLEAN = AugmentSettings(noise_share=0, reverb_share=0, speed=(1, 1), gain_db=(0, 0))


@pytest.fixture(scope="module")
def clips(tmp_path_factory, speech):
    """Two words by each of three speakers, who differ only in level."""
    folder = tmp_path_factory.mktemp("words")
    made = []
    for word, (first, end) in SPANS.items():
        for speaker in (1, 2, 3):
            path = folder / f"{word}_{speaker}.wav"
            soundfile.write(path, np.pad(speech[first:end] // speaker, (300, 9000)), 16000)
            made.append(Clip(path, word, str(speaker), language="en", span=(300, 300 + end - first)))
    return made


def test_the_recipes_methods_are_valid():
    assert len(read_methods(EmbeddingSettings, [ROOT / "conf/embeddings"], [])) == 20


def test_a_clip_is_loaded_with_its_word_in_the_middle(clips, speech):
    samples, (first, end) = load_clip(clips[0])
    assert len(samples) == first + end == CLIP_SAMPLES
    np.testing.assert_array_equal(samples[first:end] * 32768, speech[slice(*SPANS["password"])])


def test_training_gets_no_test_word_and_no_held_out_language(tmp_path):
    words = ["garden", "gardens", "window", "yellow", "river", "table", "ticket", "music"]
    for language in ("en", "cy"):
        (tmp_path / f"audio/{language}/clips").mkdir(parents=True)
        (tmp_path / f"splits/{language}").mkdir(parents=True)
        rows = "".join(f"TRAIN,{word}/a.opus,{word},True,s,NAN\n" for word in words)
        (tmp_path / f"splits/{language}/{language}_splits.csv").write_text(
            "SET,LINK,WORD,VALID,SPEAKER,GENDER\n" + rows
        )
    trained = WordData([tmp_path], [], ["cy"], [], PRETRAINED).training_clips("silence")
    assert [(clip.language, clip.label) for clip in trained] == [("en", w) for w in words if not is_test_word(w)]
    assert 0 < len(trained) < len(words) and is_test_word("garden") == is_test_word("gardens")


def test_a_pair_is_one_word_by_two_speakers(clips):
    batches = Batches(clips, lambda word: word, None, CLEAN)
    rng = np.random.default_rng(0)
    batch = batches.draw(4, rng)
    assert batch.words[:2] == batch.words[2:] and batch.words[0] != batch.words[1]
    assert (batch.groups[:2] == batch.groups[2:]).all() and batch.groups[0] != batch.groups[1]
    lengths = [np.ptp(SPANS[word]) / 480 for _, word in batch.words]
    np.testing.assert_allclose(np.ptp(batch.spans, axis=1), lengths, atol=0.01)
    assert all(len({clip.speaker for clip in batches._pair(clips[:3], rng)}) == 2 for _ in range(20))


@pytest.mark.parametrize("hop", [2, CLIP_FRAMES])
def test_pooling_takes_the_means_of_segments_in_the_middle_of_each_window(hop):
    frames = np.random.default_rng(0).normal(size=(3 * CLIP_FRAMES, 5))
    windows = [frames[start : start + CLIP_FRAMES] for start in range(0, 2 * CLIP_FRAMES + 1, hop)]
    expected = [window[1:-1].reshape(4, 8, 5).mean(axis=1) for window in windows]
    np.testing.assert_allclose(pooled_windows(torch.tensor(frames), hop, 4, 8), expected)


def test_the_hinge_loss_is_the_mean_over_the_triplets_that_break_the_margin():
    vectors = np.random.default_rng(0).normal(size=(8, 3))
    groups = np.tile([0, 1, 2, 1], 2)
    apart = cdist(vectors, vectors, "cosine")
    expected = []
    for anchor in range(8):
        losses = 0.4 + apart[anchor, (anchor + 4) % 8] - apart[anchor, groups != groups[anchor]]
        expected.append(losses[losses > 0].mean() if (losses > 0).any() else 0)
    task = SimpleNamespace(_settings=EmbeddingSettings(margin=0.4), tensor=torch.as_tensor)
    found = objectives.EmbeddingTask._triplet(task, SimpleNamespace(groups=groups), torch.tensor(vectors), None)
    assert found.item() == pytest.approx(np.mean(expected))


def test_english_words_are_as_far_apart_as_their_phones():
    distances = objectives.edit_distances([("en", word) for word in ("right", "write", "light", "sun")])
    np.testing.assert_allclose(distances[0], [0, 0, 1 / 3, 1], atol=1e-6)


def test_a_stream_is_scored_highest_in_the_middle_of_the_word(clips, model, speech):
    matcher = matchers.CosineMatcher(EmbeddingSettings(objective="downsample"), model, Path())
    examples = evaluation.Clips(clips, matcher).examples
    scores, middles = matcher.stream_scores([examples[:3], examples[3:]], matcher.frames(speech[:96000] / 32768))
    found = middles[scores.argmax(axis=0), [0, 1]]
    np.testing.assert_allclose(found, [np.mean(span) / 480 for span in SPANS.values()], atol=2)


def test_five_shots_are_five_speakers_and_are_not_tested_on():
    words = np.repeat(["a", "b"], 14)
    speakers = np.tile(np.arange(7).repeat(2), 2)
    clips = SimpleNamespace(words=words, speakers=speakers, examples=list(range(28)), frames=None)
    queries = evaluation._draw_queries(clips)
    assert all(len(set(speakers[query])) == 5 and len(set(words[query])) == 1 for query in queries)

    def clip_scores(shots, _):
        """Right for every clip but those of a query's own speakers, for which it is wrong."""
        columns = [(words == words[own[0]]) ^ np.isin(speakers, speakers[own]) for own in shots]
        return np.transpose(columns).astype(float)

    figures, _ = evaluation._five_shot(SimpleNamespace(clip_scores=clip_scores), clips, queries)
    assert figures == {"five-shot F1": 1, "AUC": 1, "recall@1, isolated": 1}
