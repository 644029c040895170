"""The keyword-filler graph. H, L and G are described here once, and either backend composes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kwsdecode.graph.backends import Backend, compose
from kwsdecode.graph.fst import EPSILON, Arc, Fst, from_arcs, from_columns, join_arcs
from kwsdecode.graph.phone_lm import PhoneLm
from kwsdecode.graph.topology import Topology
from kwsdecode.lang.keyword import Keyword
from kwsdecode.lang.units import SILENCE, Spelling


@dataclass(frozen=True)
class KeywordFiller:
    """Graphs from pdfs to keywords: output label n + 1 is keywords[n], and comes on its first frame.

    L's words are the filler's, one for each unit and with the unit's label, followed by the keywords' words.
    """

    keywords: Sequence[Keyword]
    topology: Topology
    filler_lm: PhoneLm
    filler_scale: float
    backend: Backend

    def filler_graph(self) -> Fst:
        """The graph of the phone loop and silence, without the keywords."""
        return self._compose(self._filler_grammar())

    def keyword_graph(self) -> Fst:
        """The graph of the keywords alone. Each path from the start state to a final state says one keyword."""
        return self._compose(self._keyword_grammar()) if self.keywords else from_arcs([(0, 0, 1, 0, 0.0)], {0: 0.0})

    def whole_graph(self, keyword_cost: float) -> Fst:
        """Keywords in parallel with the filler, for decoders that take one best path through a whole recording.

        A keyword is on that path where its likelihood ratio against the filler exceeds about `keyword_cost`.
        """
        filler, keywords = self._filler_grammar(), self._keyword_grammar()
        offset = filler.num_states
        # After a keyword the filler goes on as after silence. Any filler arc may lead to the keywords' start.
        target = np.where(np.isfinite(keywords.final[keywords.target]), 0, keywords.target + offset)
        weight = keywords.weight - keyword_cost * (keywords.source == 0)
        moved = keywords._replace(source=keywords.source + offset, target=target, weight=weight)
        at_start = moved.select(keywords.source == 0)
        parts = [
            filler,
            filler._replace(target=np.full_like(filler.target, offset)),
            moved,
            at_start._replace(source=np.zeros_like(at_start.source)),
        ]
        return self._compose(join_arcs(parts, np.concatenate([filler.final, np.full(keywords.num_states, -np.inf)])))

    def _compose(self, grammar: Fst) -> Fst:
        return compose(self.backend, self.topology.transducer(), self._lexicon(), grammar)

    def _word_labels(self) -> dict[tuple[Spelling, ...], int]:
        words = dict.fromkeys(word for keyword in self.keywords for word in keyword.spellings)
        return {word: label for label, word in enumerate(words, self.topology.num_units + 1)}

    def _lexicon(self) -> Fst:
        """L: units to words, with each word's label on its first arc."""
        arcs: list[Arc] = [(0, 0, unit + 1, unit + 1, 0.0) for unit in range(self.topology.num_units)]
        states = 1
        for word, label in self._word_labels().items():
            for spelling in word:
                path = [0, *range(states, states + len(spelling) - 1), 0]
                states += len(spelling) - 1
                arcs += [
                    (path[n], path[n + 1], unit + 1, EPSILON if n else label, 0.0) for n, unit in enumerate(spelling)
                ]
        return from_arcs(arcs, {0: 0.0})

    def _filler_grammar(self) -> Fst:
        lm = self.filler_lm.acceptor()
        if self.topology.kind == "ctc":  # whose blanks need no silence word
            lm = lm.select(lm.ilabel != SILENCE + 1)
        return from_columns(
            lm.source, lm.target, lm.ilabel, 0 * lm.olabel, self.filler_scale * lm.weight, final=lm.final
        )

    def _keyword_grammar(self) -> Fst:
        """G: words to keywords, with an optional pause between words."""
        labels = self._word_labels()
        arcs: list[Arc] = []
        finals = {}
        states = 1
        for index, keyword in enumerate(self.keywords, 1):
            state = 0
            for word in keyword.spellings:
                target = states
                states += 1
                arcs.append((state, target, labels[word], EPSILON if state else index, 0.0))
                if state and self.topology.kind == "chain":
                    arcs += [(state, states, SILENCE + 1, EPSILON, 0.0), (states, target, labels[word], EPSILON, 0.0)]
                    states += 1
                state = target
            finals[state] = 0.0
        return from_arcs(arcs, finals)
