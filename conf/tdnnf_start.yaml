# The first part of the bundled model's training: a flat start, on phrases cut from the transcribed speech.
steps: 2800
batch_seconds: 140
easy_steps: 100
decay_share: 0.1
average_share: 0.1
