network: {layers: 2, lookahead_layers: 2, width: 96, bottleneck: 32, output_width: 64}
steps: 150
batch_seconds: 30
easy_steps: 150
warmup_steps: 10
learning_rate: 0.01
augment: {noise_clips: 1}
