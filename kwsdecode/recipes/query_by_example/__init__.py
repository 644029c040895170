"""The published ways to find a word from examples of it, compared on the same data."""
