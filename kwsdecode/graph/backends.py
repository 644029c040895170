"""Composition and file formats, by kaldifst or by k2."""

from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import kaldifst
import numpy as np

from kwsdecode.errors import InputError
from kwsdecode.graph.fst import Arc, Fst, from_arcs, from_columns, to_text

Backend = Literal["kaldifst", "k2"]


def compose(backend: Backend, topology: Fst, lexicon: Fst, grammar: Fst) -> Fst:
    """H o (L o G), without the states that lead nowhere."""
    return (_compose_k2 if backend == "k2" else _compose_kaldifst)(topology, lexicon, grammar)


def write_openfst(graph: Fst, path: Path) -> None:
    if not _to_kaldifst(graph).write(str(path)):
        raise InputError(f"{path}: cannot be written")


def to_k2_text(graph: Fst) -> str:
    """What `k2.Fsa.from_str(text, acceptor=False)` reads: arcs by source, and label -1 into one last state."""
    end = graph.num_states
    endings: list[Arc] = [
        (state, end, -1, -1, graph.final[state]) for state in np.flatnonzero(np.isfinite(graph.final)).tolist()
    ]
    arcs = sorted(graph.arcs() + endings, key=lambda arc: arc[0])
    return (
        "".join(
            f"{source} {target} {ilabel} {olabel} {weight:.9g}\n" for source, target, ilabel, olabel, weight in arcs
        )
        + f"{end}\n"
    )


def import_k2() -> ModuleType:
    try:
        import k2
    except ImportError as error:
        raise InputError(
            "the k2 backend needs k2 built for your torch: https://k2-fsa.github.io/k2/installation"
        ) from error
    return k2


def to_k2(graph: Fst) -> Any:
    return import_k2().Fsa.from_str(to_k2_text(graph), acceptor=False)


def _compose_k2(topology: Fst, lexicon: Fst, grammar: Fst) -> Fst:
    k2 = import_k2()
    result = to_k2(grammar)
    for left in (lexicon, topology):
        result = k2.connect(k2.compose(to_k2(left), k2.arc_sort(result)))
    source, target, ilabel = result.arcs.values().numpy()[:, :3].T
    olabel = result.aux_labels.numpy()
    weight = result.scores.numpy()
    ending = ilabel == -1
    final = np.full(result.shape[0] - 1, -np.inf)
    np.maximum.at(final, source[ending], weight[ending])
    return from_columns(source, target, ilabel, olabel, weight, final=final).select(~ending)


def _to_kaldifst(graph: Fst) -> Any:
    return kaldifst.compile(to_text(graph), keep_state_numbering=True)


def _compose_kaldifst(topology: Fst, lexicon: Fst, grammar: Fst) -> Fst:
    result = _to_kaldifst(grammar)
    for left in map(_to_kaldifst, (lexicon, topology)):
        kaldifst.arcsort(left, sort_type="olabel")
        kaldifst.arcsort(result, sort_type="ilabel")
        result = kaldifst.compose(left, result)
    assert result.start == 0
    lines = [line.split() for line in result.to_str(show_weight_one=True).splitlines()]
    arcs = ((int(a), int(b), int(i), int(o), -float(cost)) for a, b, i, o, cost in (f for f in lines if len(f) == 5))
    return from_arcs(arcs, {int(fields[0]): -float(fields[1]) for fields in lines if len(fields) == 2})
