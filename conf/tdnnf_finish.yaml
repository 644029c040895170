# The second part of the bundled model's training, which adds the model-labelled speech.
steps: 9000
batch_seconds: 320
easy_steps: 0
decay_share: 0.75
seed: 1
augment: {noise_clips: 250}
