"""The wake-word and search benchmarks, built from their publishers' downloads."""
