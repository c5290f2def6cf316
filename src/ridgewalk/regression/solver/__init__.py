"""Penalized least squares: minimize Σ weight (y - Bw)² + alpha Σ d w².

B is the (n, size) design matrix, w holds the weights of its functions, and d is the diagonal penalty, also
written D. One pass over the rows reduces B and y to a triangular factor r and a vector z, by `qr` or `gram`.
Everything else is computed from those. See Björck, Numerical Methods for Least Squares Problems.
"""
