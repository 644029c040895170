network: {layers: 4, lookahead_layers: 3, width: 128, bottleneck: 32, output_width: 64}
steps: 300
batch_seconds: 40
easy_steps: 50
warmup_steps: 10
learning_rate: 0.01
augment: {noise_clips: 3, scene_seconds: 3, snr_db: [8, 30]}
