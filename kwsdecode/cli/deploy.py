"""Commands for people who fit a model to a device."""

import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from kwsdecode.cli import detector, options
from kwsdecode.errors import require
from kwsdecode.outputs import check_output_file, output_file
from kwsdecode.runtime import PRETRAINED, WEIGHTS
from kwsdecode.stage import run_stage

TYPICAL_KEYWORDS = ["hey computer", "lights off", "good morning", "weather"]


def add_commands(commands: Any) -> None:
    parser = options.add_command(commands, profile)
    add = parser.add_argument
    add("audio", type=Path, help="a recording; a few minutes give steady figures")
    detector.add_detector(parser)
    add("--chunk-ms", type=options.positive, default=80, metavar="MS", help="of audio in each call (default 80)")
    add("--compare", action="append", default=[], metavar="DIR|NAME=VALUE", help="another model or setting; repeatable")
    add("--format", choices=("table", "json"), default="table")
    add("--plot", type=Path, metavar="FILE.png", help="also draw the parts")
    options.declare_output(parser, "plot")

    parser = options.add_command(commands, onnx)
    add = parser.add_argument
    options.add_model(parser)
    add("--float", action="store_true", help="from the float weights, in place of int8; needs torch")
    add("--weights", type=Path, metavar="FILE", help="with --float and --model, that model's float weights")
    options.add_output(parser)


def profile(args: Namespace) -> None:
    """Time each part of the detector on a recording, with latency, active states and memory."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    require(args.plot is None or args.plot.suffix in (".png", ".svg", ".pdf"), "--plot draws .png, .svg or .pdf files")
    if args.plot:
        check_output_file(args.plot, purpose=[args.audio])
    variants = {str(args.model or "bundled model"): args}
    for other in args.compare:
        is_setting = "=" in other and not Path(other).is_dir()
        change = {"set": [*args.set, other]} if is_setting else {"model": Path(other)}
        variants[other if other not in variants else f"{other}, again"] = Namespace(**vars(args) | change)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:  # each has its own peak memory
        profiles = dict(zip(variants, fresh.map(_profile, variants.values()), strict=True))

    from kwsdecode.tuning.profile import format_profiles, plot_profiles  # only now, as a child inherits our peak

    print(json.dumps(profiles, indent=1) if args.format == "json" else format_profiles(profiles).rstrip())
    if args.plot:
        with output_file(args.plot, purpose=[args.audio]):
            plot_profiles(profiles, args.plot)


def _profile(args: Namespace) -> dict[str, Any]:
    from kwsdecode.audio import SAMPLE_RATE
    from kwsdecode.runtime.bundle import Model
    from kwsdecode.tuning import profile as profiling

    if not (detector.has_keywords(args) or Model.load(args.model).keywords):
        args.keyword = TYPICAL_KEYWORDS
    return profiling.profile(detector.make_spotter(args), args.audio, max(1, round(args.chunk_ms * SAMPLE_RATE / 1000)))


def onnx(args: Namespace) -> None:
    """Write a copy of a model whose network is a streaming ONNX graph, network.onnx."""
    require(args.float or not args.weights, "--weights needs --float")
    weights = (args.weights or WEIGHTS / "english.npz") if args.float else None

    def build(directory: Path) -> None:
        from kwsdecode.runtime.bundle import Model
        from kwsdecode.runtime.onnx_graph import tdnn_to_onnx
        from kwsdecode.runtime.tdnn import Int8Tdnn

        model = Model.load(args.model)
        network = model.network
        if isinstance(network, Int8Tdnn) and weights:
            from kwsdecode.train.bundle.export import float_network, require_own_weights
            from kwsdecode.train.checkpoint import TrainedModel

            require_own_weights(model, trained := TrainedModel.load(weights, model.units.names))
            network = float_network(trained)
        elif isinstance(network, Int8Tdnn):
            network = tdnn_to_onnx(network.layers)
        replace(model, network=network).save(directory)

    run_stage(args.output, {}, [args.model or PRETRAINED, *filter(None, [weights])], build)
