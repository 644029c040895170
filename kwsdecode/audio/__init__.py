"""Audio files and streams in, filterbank features out."""

SAMPLE_RATE = 16000
