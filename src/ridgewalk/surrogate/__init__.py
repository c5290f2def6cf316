"""The model of an outcome: kernels, the Gaussian process and output warps. Arrays in, arrays out."""
