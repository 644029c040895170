"""Tiny classifiers of a few commands or sounds."""
