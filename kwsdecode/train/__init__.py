"""Networks, objectives, the trainer and export. Needs the `train` extra."""
