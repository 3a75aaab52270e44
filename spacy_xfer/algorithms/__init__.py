"""NumPy and Numba algorithms, free of spaCy and PyTorch."""
