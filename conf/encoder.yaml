# The defaults, in kwsdecode/train/bundle/projection.py, suit a corpus of tens of hours.
