"""Demonstrations that need no files. Each module has `run(seed)`."""
