"""Detections as other programs read them, and NIST's files."""
