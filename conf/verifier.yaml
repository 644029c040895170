# The defaults of VerifierSettings, in kwsdecode/train/bundle/verifier.py, suit the bundled model.
