# The last part of the bundled model's training.
steps: 20000
batch_seconds: 560
easy_steps: 0
learning_rate: 0.002
weight_decay: 0.05
decay_share: 0.75
seed: 2
