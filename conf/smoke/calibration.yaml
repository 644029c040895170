keywords: 500
