"""Surrogate models of an outcome: kernels, the Gaussian process and output warps.

Everything here maps arrays to arrays. x holds inputs, (n, d), and y holds results, (n,), for which lower is
better. The notation follows Rasmussen & Williams, Gaussian Processes for Machine Learning (2006).
"""
