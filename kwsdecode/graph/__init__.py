"""The HMM topology, the phone LM, and the numerator, denominator and keyword-filler graphs made of them."""
