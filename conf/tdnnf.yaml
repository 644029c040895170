# One pass from a flat start: about 15 minutes on a core with bf16. kwsdecode/train/settings.py has every setting.
steps: 3000
batch_seconds: 140
easy_steps: 100
