hours: 0.2
running_keywords: 60
alone_keywords: 20
near_misses: 60
