"""A small model of one wake word, for use across a room."""
