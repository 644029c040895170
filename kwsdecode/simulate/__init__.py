"""Speech in simulated rooms and noise, as training scenes and as test recordings. Needs the `train` extra."""
