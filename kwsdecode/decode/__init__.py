"""The frame-synchronous search, the scores of its hypotheses, and the Spotter."""
