"""Text to units: normalisation, the lexicon, G2P and SentencePiece."""
