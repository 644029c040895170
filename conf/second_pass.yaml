# Fine-tuning Whisper base's encoder for the second pass. kwsdecode/train/second_pass/task.py has every setting.
steps: 20000
batch_seconds: 300
learning_rate: 0.0002
warmup_steps: 200
decay_share: 0.75
average_share: 0.05
augment:
  scene_seconds: 14
  phrase_share: 0.3
  masks_per_second: 1.0
