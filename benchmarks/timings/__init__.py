"""The cases that speed.py times. Each area is a module whose `cases()` yields them, in an empty folder."""
