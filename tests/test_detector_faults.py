"""Unusual keywords, shared Spotters and damaged files give right answers or clear errors."""

import json
import random
import shutil
import threading
import zipfile
from collections import Counter

import numpy as np
import pytest
from conftest import ROOT, assert_same, spot

from kwsdecode import Enrolment, InputError, Model, Spotter, Voice

FORMATS = ROOT / "tests/formats"


@pytest.mark.parametrize("longer", ["R AY", "ZH AY"])
def test_one_pronunciation_may_be_the_end_of_another(model, speech, longer):
    """In "try again" the longer one wins if it is R AY, and the shorter one otherwise."""

    def best(*pronunciations):
        spotter = Spotter(["x again"], model=model, lexicon={"x": pronunciations}).unthresholded(guarded=False)
        found = max(spot(spotter, speech), key=lambda d: d.llr)
        return found.llr, found.start, found.end

    assert best("AY", longer) == pytest.approx(max(best("AY"), best(longer)), abs=1e-3)


@pytest.mark.parametrize("bundle", [None, FORMATS / "bundle1"])
def test_words_with_several_pronunciations_can_be_keywords(model, speech, bundle):
    entries = list(model.units.lexicon)
    several = {word for word, count in Counter(word for word, _ in entries).items() if count > 1}
    with_one_phone = sorted({word for word, phones in entries if len(phones) == 1} & several)
    assert "ai" in with_one_phone
    words = with_one_phone + random.Random(0).sample(sorted(several), 150)
    lexicon = {}
    for word in words:
        lexicon[word] = [" ".join(phones) for phones in model.units.lexicon.lookup(word)]
    phrases = [f"{word} {other}" for word in with_one_phone for other in with_one_phone]
    spotter = Spotter(dict.fromkeys(words + phrases), model=bundle or model, lexicon=lexicon).unthresholded()
    assert all(0 <= d.start <= d.end <= 3 for d in spot(spotter, speech[: 3 * 16000]))


def test_a_second_thread_is_refused_and_the_first_recording_is_unharmed(model, speech):
    spotter = Spotter(["conference"], model=model)
    expected, refusals = spot(spotter, speech), []

    def intrude():
        for use in (lambda: spotter.process(speech), spotter.flush, spotter.reset):
            with pytest.raises(InputError, match="clone") as refusal:
                use()
            refusals.append(refusal)

    def blocks():
        yield speech[:80000]
        (thread := threading.Thread(target=intrude)).start()
        thread.join()
        yield speech[80000:]

    assert_same(list(spotter.process_recording(blocks())), expected)
    assert len(refusals) == 3 and expected
    assert_same(spot(spotter, speech), expected)


def test_a_stream_that_two_threads_fed_reports_nothing_until_it_is_reset(model, speech):
    spotter = Spotter(["conference"], model=model)

    def intrude():
        with pytest.raises(InputError, match="two threads"):
            spotter.process(speech)

    def in_the_middle_of_a_chunk(_):
        spotter.decoder.taps.clear()
        (thread := threading.Thread(target=intrude)).start()
        thread.join()

    spotter.decoder.taps.append(in_the_middle_of_a_chunk)
    for use in (lambda: spotter.process(speech), lambda: spotter.process(speech), spotter.flush):
        with pytest.raises(InputError, match="two threads"):
            use()
    assert spot(spotter, speech)


def test_threads_may_take_turns(model, speech):
    spotter, found = Spotter(["conference"], model=model), []
    for chunk in np.array_split(speech, 5):
        (thread := threading.Thread(target=lambda chunk=chunk: found.extend(spotter.process(chunk)))).start()
        thread.join()
    assert_same(found + spotter.flush(), spot(spotter, speech))


@pytest.mark.parametrize("kind", ["typed", "enrolled"])
def test_a_recording_yields_each_detection_when_a_live_stream_would(model, speech, kind):
    if kind == "typed":
        spotter = Spotter(["password"], model=model)
    else:
        (said,) = spot(Spotter(["password"], model=model), speech)
        clip = np.pad(speech[int(said.start * 16000) : int(said.end * 16000)], 8000)
        spotter = Spotter(enrolled=[Enrolment.record("password", [clip], model=model)], model=model)
    blocks = np.array_split(speech, 50)
    live = [n for n, block in enumerate(blocks) for _ in spotter.process(block)]
    taken = []
    counted = (taken.append(n) or block for n, block in enumerate(blocks))
    assert [taken[-1] for _ in spotter.process_recording(counted)] == live
    assert live and live[0] < 15


def test_unthresholded_leaves_the_original_alone(model, speech):
    spotter = Spotter(["conference", "the"], model=model)
    usual = spot(spotter, speech)
    assert set(usual) < set(spot(spotter.unthresholded(), speech))
    assert spot(spotter, speech) == usual


@pytest.mark.parametrize(("kind", "load"), [("keyword", Enrolment.load), ("voice", Voice.load)])
@pytest.mark.parametrize("shape", [(10**11,), (10**30,), (-1,), (200 * 16000,)])
def test_a_file_that_claims_a_huge_clip_is_refused(tmp_path, kind, load, shape):
    header = {"format_version": 1, "kind": kind, "name": "x", "clips": 1}
    np.savez(path := tmp_path / "huge.npz", header=np.array(json.dumps(header)))
    with zipfile.ZipFile(path, "a") as archive, archive.open("clip0.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<i2", "fortran_order": False, "shape": shape})
    with pytest.raises(InputError, match="longer than any"):
        load(path)


@pytest.mark.parametrize("length", [10**16, 10**30])
def test_a_bundle_that_claims_a_huge_array_is_refused(tmp_path, length):
    shutil.copytree(FORMATS / "bundle1", bundle := tmp_path / "model")
    with zipfile.ZipFile(bundle / "network.npz", "w") as archive, archive.open("weights0.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "|i1", "fortran_order": False, "shape": (length,)})
    with pytest.raises(InputError, match="damaged"):
        Model.load(bundle)
