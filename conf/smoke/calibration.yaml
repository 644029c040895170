keywords: 2000
