hours: 0.4
running_keywords: 60
alone_keywords: 20
near_misses: 30
width: 16
epochs: 12
