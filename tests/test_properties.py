"""The four properties of every detector, on real speech with seeded noise."""

import gc
import sys
import tracemalloc

import numpy as np
import pytest
import soxr
from conftest import assert_same, spot

from kwsdecode import Spotter

WORDS = [
    "conference",
    "password",
    "pound key",
    "pound",
    "please",
    "please enter",
    "number",
    "try again",
    "the",
    "key",
    "stop",
]
LOOSE = 1000


def noisy(speech, rng):
    samples = np.roll(speech, rng.integers(len(speech))) * rng.uniform(0.05, 1)
    return (
        (samples + rng.normal(0, samples.std() * rng.uniform(0, 0.5), len(samples)))
        .clip(-32768, 32767)
        .astype(np.int16)
    )


@pytest.mark.parametrize("seed", range(6))
def test_chunking_changes_nothing(model, speech, seed):
    rng = np.random.default_rng(seed)
    rate = (16000, 16000, 44100)[seed % 3]
    spotter = Spotter(WORDS, LOOSE, rate, model=model, reject=["numbers"] * (seed % 2))
    samples = soxr.resample(noisy(speech, rng), 16000, rate)
    whole = spot(spotter, samples)
    assert len(whole) > 10
    sizes = rng.choice([0, 1, 7, 160, 1280, 5000, 70000], 400, p=[0.1, 0.2, 0.1, 0.2, 0.3, 0.09, 0.01])
    assert_same(spot(spotter, samples, sizes), whole)
    assert_same(spot(spotter, samples / 32768, [1280] * 300), whole)


@pytest.mark.parametrize("seed", range(3))
def test_a_stricter_rate_gives_a_subset(model, speech, seed):
    samples = noisy(speech, np.random.default_rng(seed))
    loosest = spot(Spotter(WORDS, LOOSE, model=model), samples)
    counts = {len(loosest)}
    for rate in (100, 5, 0.5, 0.01):
        found = spot(Spotter(WORDS, rate, model=model), samples)
        assert_same(found, [d for d in loosest if d.score >= -np.log10(rate)])
        counts.add(len(found))
    assert len(counts) > 2


@pytest.mark.parametrize("seed", range(3))
def test_keywords_do_not_affect_each_other(model, speech, seed):
    rng = np.random.default_rng(seed)
    samples = noisy(speech, rng)
    together = spot(Spotter(rng.permutation(WORDS).tolist() + model.common_words[200:500], LOOSE, model=model), samples)
    assert {"pound", "pound key"} <= {d.keyword for d in together}
    for word in WORDS:
        assert_same(spot(Spotter([word], LOOSE, model=model), samples), [d for d in together if d.keyword == word])


def traced_bytes():
    """Without what the interpreter keeps in its own bounded caches."""
    sys._clear_type_cache()
    gc.collect()
    return tracemalloc.get_traced_memory()[0]


@pytest.mark.parametrize("reject", [[], ["the", "a"]])
def test_memory_and_work_do_not_grow_with_the_stream(model, speech, reject):
    """Time per frame is that of the live tokens and queued hypotheses, so those are counted instead of timed."""
    spotter, samples = (
        Spotter(WORDS[:6], model=model, reject=reject),
        speech[: len(speech) // 3840 * 3840],
    )  # whole blocks and windows

    def listen(repeats):
        for _ in range(repeats):
            found = spotter.process(samples)
        live = spotter.decoder.search.active_states(), len(spotter._judge.waiting), len(spotter._judge._rivals)
        return [(d.keyword, round(d.score, 3)) for d in found], live

    early = listen(3)
    tracemalloc.start()
    listen(3)
    before = traced_bytes()
    late = listen(200)  # about an hour
    growth = traced_bytes() - before
    tracemalloc.stop()
    assert late == early and early[0]
    assert growth < 50_000
