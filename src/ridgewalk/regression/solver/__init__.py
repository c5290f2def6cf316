"""Penalized least squares: one pass to a triangular factor, and everything else from that."""
