# The defaults of VerifierSettings, in kwsdecode/train/verifier.py, suit the bundled model.
