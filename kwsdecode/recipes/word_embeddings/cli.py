"""The stages of the recipes that compare ways to find a word from examples."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from kwsdecode.cli import options
from kwsdecode.recipes import compare as comparisons
from kwsdecode.runtime import PRETRAINED
from kwsdecode.stage import run_stage


def add_commands(commands: Any) -> None:
    parser = comparisons.add_comparison(commands, compare_embeddings)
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

    parser = comparisons.add_comparison(commands, compare_qbe)
    add = parser.add_argument
    add("--corpus", type=Path, required=True, metavar="DIR", help="WORD/SPEAKER_*.wav")
    for name in ("monolingual", "multilingual"):
        add(f"--{name}", type=Path, required=True, metavar="DIR", help="from `align --flat-start`")


def compare_embeddings(args: Namespace) -> None:
    """Train and test acoustic word embeddings, one for each YAML file. Finished ones are kept."""
    from kwsdecode.recipes.methods import read_methods, run_methods
    from kwsdecode.recipes.word_embeddings.corpus import WordData
    from kwsdecode.recipes.word_embeddings.evaluate import TestData, evaluate_embedding
    from kwsdecode.recipes.word_embeddings.objectives import train_embedding
    from kwsdecode.recipes.word_embeddings.report import write_embedding_report
    from kwsdecode.recipes.word_embeddings.settings import EmbeddingSettings

    args = options.with_absolute_paths(args)
    methods, pool, trained = (
        read_methods(EmbeddingSettings, args.methods, args.set),
        options.make_pool(args),
        args.output / "trained",
    )
    data = WordData(args.words, args.context_words or args.words, args.held_out, args.noise, args.model or PRETRAINED)
    run_methods(train_embedding, data, methods, data.inputs, trained, pool)
    tests = TestData(data, trained, args.test_words, args.test_speech, args.alignments, args.languages, args.unseen)
    inputs = [trained / "{method}", args.test_words, args.alignments, *filter(None, [args.languages, args.unseen])]
    run_methods(evaluate_embedding, tests, methods, inputs, args.output / "tested", pool)
    comparisons.report_comparison(args, methods, lambda own, *rest: write_embedding_report(own, args.held_out, *rest))


def compare_qbe(args: Namespace) -> None:
    """Test query-by-example methods and features, one for each YAML file. Finished ones are kept."""
    from kwsdecode.recipes.methods import read_methods, run_methods
    from kwsdecode.recipes.query_by_example import methods as qbe
    from kwsdecode.recipes.query_by_example.data import write_task

    args = options.with_absolute_paths(args)
    methods = read_methods(qbe.QbeSettings, args.methods, args.set)
    data = qbe.QbeData(args.output / "task", args.monolingual / "aligner", args.multilingual / "aligner")
    run_stage(data.task, {}, [args.corpus], lambda directory: write_task(args.corpus, directory))
    run_methods(
        qbe.evaluate_qbe, data, methods, list(vars(data).values()), args.output / "tested", options.make_pool(args)
    )
    comparisons.report_comparison(args, methods, qbe.write_qbe_report)
