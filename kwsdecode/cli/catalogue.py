"""Every command, the module that defines it, and its place in `kwsdecode --help`.

Modules are named here and imported only when one of their commands runs. Each has `add_commands(commands)`.
"""

import textwrap
from typing import NamedTuple


class Entry(NamedTuple):
    name: str
    module: str  # inside the package
    summary: str = ""  # without one, the help gives only the name


def _by_name(module: str, names: str) -> list[Entry]:
    return [Entry(name, module) for name in names.split()]


GROUPS = {
    "Find keywords": [
        Entry("spot", "cli.spot", "Find keywords in recordings, and print their times"),
        Entry("enroll", "cli.enrolment", "Make a keyword, or register a voice, from a few recordings"),
        Entry("check", "cli.evaluation", "Say how a keyword is pronounced, and how well it will work"),
    ],
    "Listen live": [
        Entry("listen", "cli.live", "Spot keywords on a microphone"),
        Entry("serve", "cli.live", "Serve wake words to Home Assistant, over the Wyoming protocol"),
    ],
    "Monitor broadcasts and search archives": [
        Entry("monitor", "cli.archive", "Follow folders and streams, and keep the hits in a database"),
        Entry("report", "cli.review", "Write a page on which to play and mark those hits, or a CSV"),
        Entry("marks", "cli.review", "Store the marks from that page in the database"),
        Entry("index", "cli.archive", "Index recordings, so that they can be searched quickly"),
        Entry("search", "cli.archive", "Find keywords in an index"),
        Entry("score", "cli.archive", "Score a search by NIST's term-weighted value"),
    ],
    "Tune on your own audio": [
        Entry("evaluate", "cli.evaluation", "Measure misses and false alarms, and save them as clips"),
        Entry("calibrate", "cli.evaluation", "Set the thresholds from your own background audio"),
        Entry("adapt", "cli.tuning", "Fine-tune a model for your keywords"),
    ],
    "Tell speakers apart": [
        Entry("enhance", "cli.voices", "Extract one enrolled voice from a recording"),
        Entry("diarize", "cli.voices", "Say which enrolled voice speaks when"),
    ],
    "Deploy a model": [
        Entry("profile", "cli.deploy", "Measure the detector's speed, latency and memory"),
        Entry("onnx", "cli.deploy", "Export a model's network as a streaming ONNX graph"),
    ],
    "Prepare speech data": [
        Entry("align", "cli.alignment", "Find when each word of a transcript is spoken"),
        Entry("extract-words", "cli.alignment", "Cut one-second word clips from aligned speech"),
        Entry("data check", "cli.corpus_check", "List the clips that are silent, clipped or mislabelled"),
    ],
    "Training stages, which recipes/librispeech/run.sh runs in turn": [
        *_by_name("cli.stages_training", "download synthesise label prepare lang features phone-lm train export"),
        *_by_name("cli.tuning", "train-verifier train-second-pass add-second-pass fit-calibration add-encoder"),
        *_by_name("cli.stages_scoring", "test-set graph log-likelihoods decode det"),
    ],
    "Stages of the research recipes": [
        *_by_name("recipes.size_sweep.cli", "sweep sweep-report"),
        *_by_name("recipes.wake_word.cli", "prepare-wake-word compare-wake-words"),
        *_by_name("recipes.speech_commands.cli", "compare-commands"),
        *_by_name("recipes.word_embeddings.cli", "compare-embeddings"),
        *_by_name("recipes.query_by_example.cli", "compare-qbe"),
        *_by_name("recipes.target_speaker.cli", "compare-voice-models compare-front-ends compare-diarisers"),
        *_by_name("recipes.target_speaker.cli", "join-results"),
        *_by_name("recipes.benchmark.cli", "prepare-benchmark run-benchmark"),
    ],
}
# By a command's first word.
MODULES = {entry.name.split()[0]: entry.module for entries in GROUPS.values() for entry in entries}


def overview() -> str:
    """The list of commands for `kwsdecode --help`."""
    sections = []
    for title, entries in GROUPS.items():
        lines = [f"  {entry.name:15}{entry.summary}" for entry in entries if entry.summary]
        names = ", ".join(entry.name for entry in entries if not entry.summary)
        lines += [f"  {line}" for line in textwrap.wrap(names, 76, break_on_hyphens=False)]
        sections.append("\n".join([f"{title}:", *lines]))
    return "\n\n".join(sections)
