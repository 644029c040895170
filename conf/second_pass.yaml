# Fine-tuning Whisper base's encoder for the second pass, in about an hour on one core with bf16. More steps would do
# better. kwsdecode/train/second_pass/task.py has every setting.
steps: 5600
batch_seconds: 60
learning_rate: 0.00012
warmup_steps: 50
decay_share: 0.75
average_share: 0.05
output_steps: 125
frozen_layers: 1
dropout: 0
# So short a run hears each utterance only a few times, and learns more from speech that is not too badly damaged.
augment:
  scene_seconds: 14
  phrase_share: 0.3
  noise_share: 0.6
  snr_db: [4, 30]
  reverb_share: 0.25
  talker_share: 0.15
  tempo: [0.75, 1.3]
  gain_db: [-22, 8]
  channel_db: 2
  masks_per_second: 0.1
