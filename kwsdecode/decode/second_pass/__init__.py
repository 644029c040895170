"""The second pass, which listens again to the audio round each doubtful hypothesis."""
