"""Training speech: reading, labelling, storing and aligning corpora. Needs the `train` extra."""
