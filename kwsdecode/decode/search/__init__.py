"""The frame-synchronous keyword-filler search, as compiled kernels."""
