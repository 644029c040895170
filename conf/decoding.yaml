# The decoder settings that recipes/librispeech gives a model. The search lets weak hypotheses through, and a part that
# was barely heard lowers the score instead of dropping the hypothesis, so that the verifier and the second pass decide.
keyword_beam: 18
least_llr: -1
least_sum: -14
shortfall_weight: 1.0
