"""Measuring a detector on a user's own audio: errors, thresholds, explanations and speed."""
