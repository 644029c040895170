"""The published ways to embed a spoken word, compared on the same data."""
