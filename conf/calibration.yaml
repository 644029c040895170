# The defaults of CalibrationSettings, in kwsdecode/data/calibrate.py, suit the bundled model.
