# A short run on whole utterances. Its model aligns the corpus, and the comparisons in RESULTS.md share its budget.
steps: 1400
batch_seconds: 100
augment:
  noise_share: 0.6
  snr_db: [5, 30]
  reverb_share: 0.2
  gain_db: [-25, 5]
