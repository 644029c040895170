"""The stage of recipes/word_embeddings."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from kwsdecode.cli import options
from kwsdecode.recipes.compare import Comparison, add_comparison
from kwsdecode.runtime import PRETRAINED


def add_commands(commands: Any) -> None:
    parser = add_comparison(commands, compare_embeddings)
    add = parser.add_argument
    add("--words", type=Path, nargs="+", required=True, metavar="DIR", help="from `extract-words`, or the MSWC")
    add("--context-words", type=Path, nargs="+", metavar="DIR", help="the same, padded with their context")
    add("--held-out", nargs="*", default=[], metavar="LANGUAGE", help="never train on these")
    add("--noise", type=Path, nargs="*", default=[], metavar="DIR", help="recordings without speech")
    add("--test-words", type=Path, required=True, metavar="DIR", help="from `extract-words`, of other speakers")
    add("--test-speech", type=Path, nargs="+", required=True, metavar="DIR", help="the `features` that those came from")
    add("--alignments", type=Path, required=True, metavar="DIR", help="of that speech")
    add("--languages", type=Path, metavar="DIR", help="from `extract-words`: for a table by language")
    add("--unseen", type=Path, metavar="DIR", help="WORD/SPEAKER_*.wav in a language that nothing was trained on")
    options.add_model(parser)


def compare_embeddings(args: Namespace) -> None:
    """Train and test acoustic word embeddings, one for each YAML file. Finished ones are kept."""
    from kwsdecode.recipes.word_embeddings.corpus import WordData
    from kwsdecode.recipes.word_embeddings.evaluation import TestData, evaluate_embedding
    from kwsdecode.recipes.word_embeddings.objectives import train_embedding
    from kwsdecode.recipes.word_embeddings.report import write_embedding_report
    from kwsdecode.recipes.word_embeddings.settings import EmbeddingSettings

    args = options.with_absolute_paths(args)
    data = WordData(
        silence=args.words,
        context=args.context_words or args.words,
        held_out=args.held_out,
        noise=args.noise,
        model=args.model or PRETRAINED,
    )
    tests = TestData(args.test_words, args.test_speech, args.alignments, args.languages, args.unseen)
    comparison = Comparison(args, EmbeddingSettings, data)
    comparison.train(train_embedding, data.inputs)
    test_inputs = [tests.words, tests.alignments, *tests.speech, *filter(None, [tests.languages, tests.unseen])]
    comparison.test(partial(evaluate_embedding, tests), test_inputs)
    comparison.report(partial(write_embedding_report, args.held_out))
