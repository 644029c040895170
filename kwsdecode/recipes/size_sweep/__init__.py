"""Train a grid of models at one budget, and set their accuracy against their size and speed."""
