pretrained: null
network: {layers: 2, width: 64, full_rate_layers: 0}
dropout: 0
steps: 600
batch_seconds: 30
warmup_steps: 30
learning_rate: 0.01
augment: {noise_clips: 3, scene_seconds: 6, snr_db: [8, 30]}
