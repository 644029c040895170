"""The last stages of a recipe: test sets, the keyword graph, decoding and scoring."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from kwsdecode.cli import detector, options
from kwsdecode.outputs import output_file
from kwsdecode.runtime import PRETRAINED
from kwsdecode.stage import run_stage
from kwsdecode.storage import read_text


def add_commands(commands: Any) -> None:
    parser = options.add_command(commands, test_set)
    options.add_aligned_speech(parser)
    parser.add_argument("--lang", type=Path, required=True, metavar="DIR", help="from `lang`, or a model bundle")
    parser.add_argument(
        "--alone", type=Path, nargs="*", default=[], metavar="DIR", help="features of keywords said alone"
    )
    parser.add_argument(
        "--keywords", type=options.count, default=300, metavar="N", help="how many to choose (default 300)"
    )
    parser.add_argument(
        "--snr", type=float, nargs=2, metavar=("LOW", "HIGH"), help="add noise and rooms, at this many dB"
    )
    conditions = ("clean", "noisy", "telephone", "rooms", "talker", "fast")
    parser.add_argument("--condition", choices=conditions, default="clean", help="to simulate (default clean)")
    options.add_impulses(parser)
    options.add_output(parser)

    parser = options.add_command(commands, graph)
    detector.add_detector(parser, typed_only=True)
    parser.add_argument(
        "--keyword-cost", type=float, default=10, metavar="LLR", help="what a keyword must beat the filler by"
    )
    options.add_output(parser)

    parser = options.add_command(commands, log_likelihoods)
    parser.add_argument("audio", type=Path, nargs="+", help="files or folders")
    options.add_model(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.ark")
    options.declare_output(parser)

    parser = options.add_command(commands, decode)
    parser.add_argument("test_set", type=Path, help="from `test-set`")
    parser.add_argument("--system", help="its name in the results (default: the model's folder)")
    options.add_model(parser)
    options.add_settings(parser)
    options.add_pool(parser)
    options.add_output(parser)

    parser = options.add_command(commands, det)
    parser.add_argument("decoded", type=Path, nargs="+", help="folders from `decode`")
    parser.add_argument("--by-style", action="store_true", help="a row for each way in which keywords were said")
    parser.add_argument("--command", help="what to record as the way to get these results (default: this command)")
    options.add_rates(parser)
    options.add_output(parser)


def test_set(args: Namespace) -> None:
    """Choose keywords from held-out speech, and make recordings with their times."""

    def build(directory: Path) -> None:
        from kwsdecode.corpora.store import load_utterances
        from kwsdecode.lang.units import Units
        from kwsdecode.simulate.conditions import CONDITIONS
        from kwsdecode.simulate.noise import NoiseBank
        from kwsdecode.simulate.test_set import build_test_set

        units = Units.load(args.lang)
        running = load_utterances(args.speech, units, args.alignments)
        bank = NoiseBank.for_simulation(args.noise, running, args.impulses)
        surroundings = CONDITIONS[args.condition]
        if args.snr:
            surroundings = replace(surroundings, noise_share=1, snr_db=tuple(args.snr), reverb_share=0.25)
        alone = load_utterances(args.alone, units) if args.alone else []
        build_test_set(running, alone, args.keywords, bank, surroundings, args.output.name, directory)

    inputs = [args.lang, *args.alignments, *args.speech, *args.alone, *args.noise, *args.impulses]
    run_stage(args.output, {"keywords": args.keywords, "snr": args.snr, "condition": args.condition}, inputs, build)


def graph(args: Namespace) -> None:
    """Write the keyword-filler graph for OpenFst, Kaldi and k2, and draw it."""
    from kwsdecode.decode.decoder import keyword_filler
    from kwsdecode.graph.export import export_graphs

    spotter = detector.make_spotter(args)
    graphs = keyword_filler(spotter.model, spotter.keywords, spotter.settings)
    settings = spotter.describe() | {"cost": args.keyword_cost}
    names = spotter.model.units.names
    run_stage(
        args.output,
        settings,
        [args.model or PRETRAINED],
        lambda to: export_graphs(graphs, args.keyword_cost, names, to),
    )


def log_likelihoods(args: Namespace) -> None:
    """Write the network's log-likelihoods as a Kaldi archive, keyed by file name."""
    import kaldiio

    from kwsdecode.audio.files import find_audio, read_audio
    from kwsdecode.audio.samples import checked_samples
    from kwsdecode.errors import require
    from kwsdecode.runtime.bundle import Model
    from kwsdecode.storage import replacing

    model = Model.load(args.model)
    paths = find_audio(args.audio)
    keys = {"_".join(path.stem.split()): path for path in paths}
    require(len(keys) == len(paths), "two files have the same name, so they would have the same key in the archive")
    with (
        output_file(args.output, purpose=args.audio, inputs=paths),
        replacing(args.output) as temporary,
        temporary.open("wb") as archive,
    ):
        for key, path in keys.items():
            kaldiio.save_ark(archive, {key: model.outputs(checked_samples(read_audio(path)))[:, 0]})


def decode(args: Namespace) -> None:
    """Run a model over a test set, keeping enough detections for a whole DET curve."""
    from kwsdecode.settings import read_layers

    settings = read_layers(args.config, args.set)
    system = args.system or (args.model or PRETRAINED).name

    def build(directory: Path) -> None:
        from kwsdecode.runtime.bundle import Model
        from kwsdecode.scoring.test_set import decode_test_set

        decode_test_set(Model.load(args.model), settings, args.test_set, system, options.make_pool(args), directory)

    run_stage(args.output, {"system": system, **settings}, [args.model or PRETRAINED, args.test_set], build)


def det(args: Namespace) -> None:
    """Score decodes: results.json, tables and a DET plot."""
    command = args.command or options.command_line()

    def build(directory: Path) -> None:
        from kwsdecode.errors import require
        from kwsdecode.scoring.report import write_report
        from kwsdecode.scoring.test_set import read_trials

        curves = [curve for decoded in args.decoded for curve in read_trials(decoded, args.by_style).items()]
        require(
            len(dict(curves)) == len(curves), "two decodes have the same system and test set; name them with --system"
        )
        write_report(dict(curves), args.rates, command, directory)

    run_stage(args.output, {"rates": args.rates, "by_style": args.by_style, "command": command}, args.decoded, build)
    print(read_text(args.output / "table.md"), end="")
