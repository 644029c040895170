hours: 0.5
running_keywords: 60
alone_keywords: 20
near_misses: 60
width: 16
epochs: 60
