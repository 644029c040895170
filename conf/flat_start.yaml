# A short run on whole utterances. Its model aligns the corpus, and the comparisons in RESULTS.md share its budget.
steps: 1600
batch_seconds: 100
