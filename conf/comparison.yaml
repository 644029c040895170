# The small, equal budget of the comparisons in recipes/librispeech/RESULTS.md: 0.5M parameters, 33 hours heard.
network: {layers: 6, lookahead_layers: 4, width: 256, bottleneck: 64}
steps: 1300
batch_seconds: 90
easy_steps: 150
learning_rate: 0.004
augment: {noise_clips: 40}
