"""Training data: Lhotse manifests, labelling, synthesis and augmentation. Needs the `train` extra."""
