"""decode_with_pykaldi.py GRAPH_DIR ARCHIVE: see decode_with_kaldi.sh. Runs on Python 3.7, without kwsdecode."""

import sys
from pathlib import Path

from kaldi.decoder import DecodableMatrixScaled, FasterDecoder, FasterDecoderOptions
from kaldi.fstext import read_fst_kaldi
from kaldi.fstext.utils import get_linear_symbol_sequence
from kaldi.util.table import SequentialMatrixReader

graph_directory, archive = Path(sys.argv[1]), sys.argv[2]
words = [line.split()[0] for line in (graph_directory / "words.txt").read_text(encoding="utf-8").splitlines()]
graph = read_fst_kaldi(str(graph_directory / "HLG.fst"))
options = FasterDecoderOptions()
options.beam = 40
decoder = FasterDecoder(graph, options)
with SequentialMatrixReader("ark:" + archive) as reader:
    for key, log_likelihoods in reader:
        decoder.decode(DecodableMatrixScaled(log_likelihoods, 1.0))
        labels = get_linear_symbol_sequence(decoder.get_best_path())[1]
        print(key, *(words[label] for label in labels))
