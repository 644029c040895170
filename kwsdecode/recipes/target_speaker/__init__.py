"""Training and testing what `kwsdecode.voices` runs, on simulated mixtures and conversations."""
