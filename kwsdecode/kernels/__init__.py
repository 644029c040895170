"""What Numba kernels are built from: compilation, vectors, the int8 product and stopwatches."""
