# The last part of the bundled model's training, on top of conf/real_speech.yaml. More steps would do better.
steps: 3200
batch_seconds: 250
easy_steps: 0
learning_rate: 0.001
weight_decay: 0.05
decay_share: 0.75
seed: 2
