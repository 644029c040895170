"""Detections against references: false rejects at given false-alarm rates, tables and DET plots."""
